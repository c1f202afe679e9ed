"""The finer merge, which takes a change out where git's merge of lines gives up, or leaves some of it behind.

`units` cuts a file's change into single lines and blocks of lines, and `placing` finds each of them today. Then
`whole_lines` or `within_a_line` swaps it back, in the `style` that the code has by now. Each of them gives up on any
doubt, since the result is written to the user's files. `leftovers` and `soundness` check that result.
"""

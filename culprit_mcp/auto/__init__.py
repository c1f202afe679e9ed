"""The process of an automatic search. The hook starts it, as `shadow.auto` describes."""

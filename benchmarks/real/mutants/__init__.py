"""Small bugs that could be planted in a file, each on one line."""

from benchmarks.real.mutants import javascript, python


def mutants_of(path, content):
    language = python if path.endswith(".py") else javascript
    return [mutant for mutant in language.mutants(path, content) if mutant.is_on_one_line(content)]

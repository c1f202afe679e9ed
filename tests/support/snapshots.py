"""Reads the store with GitPython, independently of the code that wrote it."""

import os

import git


def store_git(p):
    return git.Git(p.store().git.git_dir)


def contents(p, number=None):
    """A snapshot's files, as path to bytes."""
    timeline = p.store().timeline
    commit = (timeline.latest() if number is None else timeline.snapshot(number)).commit
    reader, raw = store_git(p), {"stdout_as_string": False, "strip_newline_in_stdout": False}
    records = (record.split(b"\t", 1) for record in reader.ls_tree("-rz", commit, **raw).split(b"\0")[:-1])
    return {os.fsdecode(path): reader.cat_file("blob", head.split()[2].decode(), **raw) for head, path in records}


def edits(p):
    return p.store().timeline.edits()


def on_disk(p):
    return {path: content for path, content in p.files().items() if ".git" not in path.split("/")}

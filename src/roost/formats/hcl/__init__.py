"""HCL2's native syntax and expression language, with source positions and bounded work.

`source` decodes a file, `parser` turns it into the tree of `syntax`, and `evaluator` turns that
tree's expressions into `values`. Nothing here knows what a job is.
"""

"""Following a change to a job until it has worked or has not.

`watch` reads the job's state, `verdict` says what that means, and `follow` shows both.
"""

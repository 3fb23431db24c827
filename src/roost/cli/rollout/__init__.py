"""Following a change to a job until it has worked or has not.

`watch` reads the job's state, `verdict` says what that means, `follow` shows both, and `ending`
tells the rest once it is over.
"""

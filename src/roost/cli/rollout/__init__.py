"""Following a change to a job until it has worked or has not.

The server judges. `watch` reads its verdict, `follow` shows the progress, and `ending` tells the
rest once it is over.
"""

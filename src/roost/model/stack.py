"""A stack is no record of the cluster's: it is the jobs whose meta names it."""

STACK_META = "roost_stack"
SERVICE_META = "roost_service"

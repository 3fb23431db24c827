"""What would happen if nodes left or joined, or a job ran: played out on a copy of the cluster."""

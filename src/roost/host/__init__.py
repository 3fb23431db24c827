"""What a server and a node both need of their machine. It imports nothing else of Roost."""

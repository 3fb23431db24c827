"""What `roost server`, `node`, `dev` and `fleet` need to start a process and keep it running."""

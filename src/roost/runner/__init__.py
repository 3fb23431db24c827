"""A node's decisions, as pure state machines. `node.NodeRunner` is the way in."""

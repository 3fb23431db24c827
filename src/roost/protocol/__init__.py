"""The rules of each conversation between processes, as pure state machines."""

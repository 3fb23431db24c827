"""Reading and writing the formats that users and their tools speak."""

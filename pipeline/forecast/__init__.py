"""What a run would do and cost. Nothing is written to its destination, and nothing is thawed."""

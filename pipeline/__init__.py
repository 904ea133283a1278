"""Files and storage: the stages that take a title from its source to its published output."""

"""What the networks are made of. Pictures here are in `losses.LEVEL`s about mid-grey."""

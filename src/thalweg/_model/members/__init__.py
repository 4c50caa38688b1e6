"""The designs of member, their training, and the choice and blend among them."""

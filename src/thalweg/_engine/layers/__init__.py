"""The kinds of layer. Each has its forward rule, its backward rule and its update in one file."""

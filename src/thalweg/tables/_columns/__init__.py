"""Each kind of column is one class, which learns, encodes, describes, stores and exports itself."""

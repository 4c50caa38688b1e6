"""Files and frames to arrays: `read` and `table` hold cells, `schema` and `target` say what they mean."""

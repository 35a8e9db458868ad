"""The heterogeneous graph, its taxonomy and column schema, and how a table becomes one."""

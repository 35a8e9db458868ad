"""Several tables of nodes and edges as one checked network, with one node type as the documents. No torch is needed."""

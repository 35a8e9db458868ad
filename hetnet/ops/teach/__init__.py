"""Operators that consult a teacher: to describe the classes, and to label the documents that teach most."""

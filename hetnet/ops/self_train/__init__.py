"""The operator `SelfTrain` and its parts."""

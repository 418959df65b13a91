"""Reader studies: who reads what, who may change that, and how disputes are settled."""

"""How a check's runs are read. The strategy is the same for every check; its judge is what differs."""

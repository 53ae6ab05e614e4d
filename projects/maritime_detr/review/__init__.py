"""The page on which a crew judges a survey's contacts, and the data set made from that."""

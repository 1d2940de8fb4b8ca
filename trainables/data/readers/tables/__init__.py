"""Files of any usual format as tables of text. Nothing here knows what a triplet is."""

"""The lab in which a student writes a master.  The .txt files are Python that it hands out."""

"""What leaves the program: files of results, spreadsheets, plain data, terminal text and the look of figures."""

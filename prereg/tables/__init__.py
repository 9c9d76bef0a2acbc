"""Tables from anywhere: CSV, JSON Lines, Excel workbooks and the logs of evaluation tools."""

"""The plain types of file that hold rows: JSON, CSV, workbooks and Parquet."""

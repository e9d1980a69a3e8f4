"""Pages, plots and tables made from results.

To add a column:

1. For cohort.csv, add a line to `COLUMNS` in `cohort_table.py`.
2. For the pages, add a cell in `html/templates/`: `cohort.html` is the index, and `report.html` a slide's.
3. If the value is new, add a field to `results/record.py`, set it in `results/building.py`, and give older
   results a value in `results/migrations.py`.
"""

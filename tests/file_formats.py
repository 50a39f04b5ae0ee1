"""One data set written as each program would write it."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import rdata
import xlwt

WITH_LABELS = (".sav", ".dta")


def _xls(data, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, cells in enumerate([list(data), *data.astype(object).to_numpy()]):
        for column, cell in enumerate(cells):
            if pd.notna(cell):
                sheet.write(row, column, cell)
    book.save(str(path))


def _for_r(data):
    texts = [name for name in data if data[name].dtype.kind == "O"]
    return data.assign(**{name: data[name].astype(object) for name in texts})


WRITERS = {
    ".csv": lambda data, path: data.to_csv(path, index=False),
    ".txt": lambda data, path: data.to_csv(path, index=False, sep=";", decimal=",", na_rep="NA"),
    ".xlsx": lambda data, path: data.to_excel(path, index=False),
    ".ods": lambda data, path: data.to_excel(path, index=False, engine="odf"),
    ".xls": _xls,
    ".parquet": lambda data, path: pq.write_table(
        pa.Table.from_pandas(data).replace_schema_metadata(), path
    ),
    ".sav": pyreadstat.write_sav,
    ".dta": pyreadstat.write_dta,
    ".xpt": pyreadstat.write_xport,
    ".rds": lambda data, path: rdata.write_rds(path, _for_r(data)),
    ".RData": lambda data, path: rdata.write_rda(path, {"survey": _for_r(data)}),
}


def save(data, path, labels=None):
    """Write `data` in the format of the path's suffix, with value labels if that has them."""
    options = {"variable_value_labels": labels} if labels and path.suffix in WITH_LABELS else {}
    WRITERS[path.suffix](data, path, **options)
    return path

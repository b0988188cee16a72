"""Tables as spreadsheets, pandas, R and NumPy write them, in CSV and in JSON."""

import csv
import json
import unittest
from decimal import Decimal
from fractions import Fraction

import numpy as np
from support.formats import MATRIX, ROW, SAME, VECTOR, FormatTest

FRAME = np.array([[-3, 30], [np.nan, 20], [1.5, 10]])
ROWS = '[{"x":-3,"y":30},{"x":NaN,"y":20},{"x":1.5,"y":10}]'


class Tables(FormatTest):
    def test_spellings_of_one_table(self) -> None:
        clean = "a,b\n1.5,-2\n1234.25,4\n"
        spellings: list[str | bytes] = [
            clean,
            "1.5,-2\n1234.25,4",
            clean.replace("\n", "\r\n"),
            clean.replace("\n", "\r"),
            clean.replace(",", "\t"),
            clean.replace(",", "   "),
            clean.replace(",", " ,\t"),
            clean.replace(",", "|"),
            clean.replace(",", ";"),
            clean.replace(",", ";").replace(".", ","),
            clean.replace(",", "\t").replace(".", ","),
            clean.replace("\n", ",\n"),
            clean.replace("\n", "\n\n,\n"),
            clean.encode("utf-8-sig"),
            clean.encode("utf-16"),
            ("\ufeff" + clean).encode("utf-16-be"),
            ("€ " + clean).encode("cp1252"),
            ("größe" + clean).encode("latin-1"),
            "Sales, 2024, all regions\n\n" + clean,
            "Sales 2024,\n" + clean,
            "# a remark\n" * 200_000 + clean,
            "a,remark,b\n1.5,checked,-2\n1234.25,,4\n",
            "2024-01-05\n" + clean,
            "# a,b\n1.5,-2\n# a remark, 7\n1234.25,4\n",
            '"a ""1""","b\nc"\n"1.5","\u22122"\n"1,234.25","+4e0"\n',
            "sep=;\na;b\n1,5;-2\n1.234,25;4\n",
            "a;b\n1,5;-2\n1\u00a0234,25;4\n",
            ",a,b\n0,1.5,-2\n1,1234.25,4\n",
            ",,\n,a,b\n,1.5,-2\n,1234.25,4\n",
        ]
        for content in spellings:
            with self.subTest(content[:60]):
                if isinstance(content, bytes) and b"\0" in content:
                    self.require_encodings()
                self.assertEqual(self.value(MATRIX, self.write("t.csv", content)), [[1.5, -2], [1234.25, 4]])

    def test_columns(self) -> None:
        self.write("t.csv", 'Price\nname,Price,2024,note\nBob,1.5,7,\n"Eve, Dr",2,8,late\n')
        self.assertEqual(self.value(VECTOR, "t.csv:price"), [1.5, 2])
        self.assertEqual(self.value(MATRIX, "t.csv:2024,Price"), [[7, 1.5], [8, 2]])
        self.assertEqual(self.value(VECTOR, "t.csv:3"), [7, 8])
        self.assertEqual(self.run_rows(self.write("u.csv", "y,x,\n1,0.5,9\n")), '[{"x":0.5,"y":1}]')
        self.refused("no column `cost`", "run", "-e", VECTOR, "t.csv:cost")
        self.refused("two columns are named", "run", "-e", VECTOR, self.write("u.csv", "a,a\n1,2\n") + ":a")
        self.refused("t.csv:NAME; its columns are a, b", "run", "-e", VECTOR, self.write("t.csv", "a,b\n1,2\n3,4\n"))

    def test_own_types_and_shapes(self) -> None:
        for content, expected in [
            ("1\n9007199254740993\n", np.array([1, 2**53 + 1])),
            ("x\n1\n0.1\nNaN\n-inf\n", np.array([1, 0.1, np.nan, -np.inf])),
            ("TRUE,false\n", np.array([[True, False]])),
            ("x\n", np.zeros(0)),
        ]:
            self.assert_same(self.loaded(self.write("t.csv", content)), expected)
        self.assertEqual(self.value(VECTOR, self.write("t.csv", "1,2,3\n")), [1, 2, 3])
        self.assertEqual(self.value("(x: i32) => x", self.write("t.csv", "n\n5\n")), 5)

    def test_what_is_skipped_is_noted(self) -> None:
        for note, content in [
            ("t.csv:1: skipped this line as a title", "Report\na,b\n1,2\n"),
            ("t.csv:3: skipped empty lines", "a\n1\n\n2\n"),
            ("skipped 1 empty columns", "1,,2\n"),
            ("only words: column `kind`", "a,kind\n1,setosa\n2,NA\n"),
            ("numbers the rows", ",a\n0,5\n1,6\n"),
        ]:
            self.assertIn(note, self.hone("run", "-e", SAME, self.write("t.csv", content)).stderr)

    def test_doubtful_tables_are_refused(self) -> None:
        for cause, content in [
            ("t.csv:3: this row has 1 values", "a,b\n1,2\n3\n4,5\n"),
            ("t.csv:1: this row has 2 values", "1,2\n3,4,5\n6,7,8\n"),
            ("t.csv:1: `$5`", "$5\n1\n2\n"),
            ("`x` in column 2 is not a number", "1,x\n2,3\n"),
            ("`USD 5` in column `b`", "a,b\n1,USD 5\n"),
            ("`few` in column `b`", "a,b\n" + "1,few\n" * 3000 + "1,2\n"),
            ("t.csv:3: this row has 1 values", "a,b\n1,2\n3\n"),
            ("`5%`", "a,b\n5%,1\n"),
            ("one number or two", "price\n1,5\n2,25\n"),
            ("one number or two", "1,05\n2,25\n"),
            ("decimals or group thousands", 'a,b\n"1,234",5\n'),
            ("decimals or group thousands", "a;b\n1.234;5\n"),
            ("has a decimal comma", "a;b\n1,5;2.5\n"),
            ("not a number", "1,5 200,5\n"),
            ("never closed", 'a,b\n1,"2\n'),
            ("looks like a sum", "a,b\n1,2\nTotal,2\n"),
            ("it is empty", "\n"),
            ("a name or a damaged number", "level\nabout 1.5\n2\n3\n"),
            ("not a number", "level\n\uff11\n2\n"),
            ("no numbers", "a,b\nc,d\n"),
            ("not a text file", "1,2\n\0\0\0"),
        ]:
            with self.subTest(content):
                self.refused(cause, "run", "-e", MATRIX, self.write("t.csv", content))
        self.refused(
            "t.csv:2: 300 in column 1 does not fit u8", "run", "-e", "(x: u8[n]) => x", self.write("t.csv", "1\n300")
        )

    def test_round_trips(self) -> None:
        array = np.random.default_rng(1).normal(size=(5, 2)) * 1e9 ** np.arange(-2, 3)[:, None]
        for ending, delimiter in [("csv", ","), ("tsv", "\t"), ("txt", " ")]:
            self.hone("run", "-e", SAME, self.save(array), "-o", f"t.{ending}")
            self.assert_same(np.loadtxt(self.folder / f"t.{ending}", delimiter=delimiter), array)
            self.assert_same(self.loaded(f"t.{ending}"), array)
            np.savetxt(self.folder / f"t.{ending}", array, delimiter=delimiter, header="a b")
            self.assert_same(self.loaded(f"t.{ending}"), array)
        self.refused("at most two axes", "run", "-e", SAME, "[[[1]]]", "-o", "t.csv")

    def test_names_in_other_encodings(self) -> None:
        self.require_encodings()
        for encoding in ["utf-8", "utf-8-sig", "utf-16", "latin-1"]:
            content = "größe;b\n1\u00a0234,5;2\n".encode(encoding)
            self.assertEqual(self.value(VECTOR, self.write("t.csv", content) + ":größe"), [1234.5])
        self.refused("byte order mark", "run", "-e", SAME, self.write("t.csv", "1,2\n".encode("utf-16-le")))

    def test_a_round_trip_keeps_the_type(self) -> None:
        for array in [[1.0, 2.0], [[0.0, 1.0], [-0.0, 1e20]], [[0, 1], [2, 3]], [True, False], [2**64 - 1, 1]]:
            for name in ["t.csv", "t.tsv", "t.txt", "t.json", "t.jsonl"]:
                stored = np.array(array, "u8" if array[0] == 2**64 - 1 else None)
                self.hone("run", "-e", SAME, self.save(stored), "-o", name)
                self.assert_same(self.loaded(name), stored)

    def test_late_rows_count_as_early_ones_do(self) -> None:
        for first, last, expected in [
            ("1,2", "1.5,NA", [1.5, np.nan]),
            ("1;2", "1.5;2", [1.5, 2]),
            ("1\t2", "1,5\t2", [1.5, 2]),
            ("1,,2", "1,5,2", [1, 5, 2]),
            ("1,2,", "1,2,3", [1, 2, 3]),
            ("true,false", "2,-1", [2, -1]),
            ("1.234;2", "1,5;2", [1.5, 2]),
        ]:
            got = self.loaded(self.write("t.csv", f"{first}\n" * 3000 + last))
            np.testing.assert_array_equal(got[-1], expected)
        self.assertEqual(got[0].tolist(), [1234, 2])
        self.assertEqual(self.loaded(self.write("t.csv", ",a,b\n" + "k,,\n" * 3000 + "z,1,2\n")).shape, (3001, 2))
        for cause, first, last in [
            ("t.csv:3001: in `1,234` the mark", "1\t2", "1,234\t2"),
            ("has a decimal comma", "1.5\t2", "1,5\t2"),
            ("one number or two", "1,2", "1,05"),
            ("t.csv:3001: this row has 3", "1,2", "1,2,3"),
        ]:
            self.refused(cause, "run", "-e", SAME, self.write("t.csv", f"{first}\n" * 3000 + last))

    def test_numbers_are_rounded_once(self) -> None:
        random = np.random.default_rng(4)
        doubles = random.normal(size=3000) * 10.0 ** random.integers(-30, 30, 3000)
        singles = doubles.astype("f4")
        halfway = [(Decimal(float(a)) + Decimal(float(np.nextafter(a, np.inf)))) / 2 for a in [*doubles, *singles]]
        words = [f"{v:.{digits}e}" for v in halfway for digits in [15, 16, 17, 18, 25]]
        words += [repr(float(v)) for v in doubles] + ["9007199254740993.0", "16777217.0", "0.000000000000000000001234"]
        self.write("t.csv", "\n".join(words))
        self.assert_same(self.loaded("t.csv"), np.array([float(word) for word in words]))
        for word, got in zip(words, self.loaded("t.csv", "(x: f32[n]) => x"), strict=True):
            beside = [np.nextafter(got, np.float32(way)) for way in (-np.inf, np.inf)]
            errors = [abs(Fraction(word) - Fraction(float(v))) for v in [got, *beside]]
            self.assertEqual(errors[0], min(errors), word)


class Frames(FormatTest):
    def check(self, word: str) -> None:
        with self.subTest((self.folder / word).read_text()):
            self.assert_same(self.loaded(word), FRAME)
            self.assertEqual(self.run_rows(word), ROWS)
            self.assertEqual(self.value(VECTOR, word + ":y"), [30, 20, 10])
            columns = self.write("c.hone", "struct C { y: i32[_] }\nfn main(c: C) -> C { return c; }")
            self.assertEqual(self.hone("run", columns, word).stdout, '{"y":[30,20,10]}\n')

    def test_pandas_csv(self) -> None:
        pd = self.library("pandas")
        frame = pd.DataFrame({"x": [1.5, None, -3], "y": [10, 20, 30]}).sort_values("y", ascending=False)
        levels = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])
        for index in [frame.index, ["a, b", "c", "d"], pd.date_range("2024", periods=3, freq="h"), [0.5, 1, 2], levels]:
            self.check(self.write("t.csv", frame.set_axis(index).to_csv()))
        self.check(self.write("t.csv", pd.read_csv(self.folder / self.write("t.csv", frame.to_csv())).to_csv()))
        self.check(self.write("t.txt", frame.to_string()))
        columns = pd.MultiIndex.from_tuples([("a", "x"), ("a", "y")])
        self.check(self.write("t.csv", frame.set_axis(columns, axis=1).rename_axis("id").to_csv()))
        for options in [
            {"index": False},
            {"index_label": False},
            {"sep": "\t"},
            {"sep": "\t", "index": False},
            {"sep": " "},
            {"sep": " ", "index": False},
            {"sep": ";", "decimal": ","},
            {"quoting": csv.QUOTE_ALL},
            {"na_rep": "NULL"},
        ]:
            self.check(self.write("t.csv", frame.to_csv(**options)))

    def test_pandas_json(self) -> None:
        frame = self.library("pandas").DataFrame({"x": [-3, None, 1.5], "y": [30, 20, 10]}, index=[2, 1, 0])
        for orient in ["columns", "records", "split", "index", "table"]:
            self.check(self.write("t.json", frame.to_json(orient=orient, indent=orient == "records")))
        self.check(self.write("t.json", frame.to_json(orient="records", lines=True)))
        self.check(self.write("t.json", json.dumps(frame.to_dict("list"))))
        self.assert_same(self.loaded(self.write("t.json", frame.to_json(orient="values"))), FRAME)
        for x in [frame.x, frame.x.rename(None)]:
            for content in [x.to_json(), x.to_json(orient="split"), x.to_json(orient="split", index=False)]:
                self.assert_same(self.loaded(self.write("t.json", content)), FRAME[:, 0])
        self.write("t.json", frame.set_axis(["a", "b", "c"]).to_json(orient="index"))
        self.assertIn("if they are rows, choose the columns by name", self.notes("t.json"))
        self.assert_same(self.loaded("t.json:x,y"), FRAME)

    def test_pandas_rows_are_never_lost(self) -> None:
        pd, nan = self.library("pandas"), np.nan
        full, empty = [1.5, 4], [nan, nan]
        for sep in ", \t":
            for rows in [[full, empty, full], [[1, nan], [nan, 2]], [full] * 2000 + [empty, [2, nan]]]:
                for options in [{}, {"index": False}, {"index": False, "header": full not in rows}]:
                    content = pd.DataFrame(rows, columns=["x", "y"]).to_csv(sep=sep, **options)
                    with self.subTest(content[:60]):
                        self.assert_same(self.loaded(self.write("t.csv", content)), np.array(rows))
            for line, rows, header in [(3, [full, empty], True), (1, [empty, full], False)]:
                frame = pd.DataFrame(rows, columns=["x", "y"])
                self.write("t.csv", frame.to_csv(sep=sep, index=False, header=header))
                self.refused(f"t.csv:{line}: this row of empty cells could be missing", "run", "-e", SAME, "t.csv")
                self.write("t.csv", frame.to_csv(sep=sep, index=False, header=header, na_rep="NaN"))
                self.assert_same(self.loaded("t.csv"), np.array(rows))

    def test_padding_is_no_missing_value(self) -> None:
        for content in [
            "a,b\n1,10\n10,1\n,\n,\n",
            " 1 10\n10  1\n",
            " a bb\n 1 10\n10  1\n",
            "a b\n1 10 \n10 1 \n",
            " 1 10\n10  1.0\n",
            "1 10\n \n10 1\n \n",
        ]:
            self.assertEqual(self.value(SAME, self.write("t.txt", content)), [[1, 10], [10, 1]], content)

    def test_complex_numbers(self) -> None:
        z = np.array([[complex(np.nan, np.inf), 1 + 2j], [3, -1e-20j], [-0.1 - 1e30j, 0]])
        for array in [z, z[:, 1]]:
            for delimiter in " ,;":
                np.savetxt(self.folder / "t.txt", array, delimiter=delimiter)
                self.assert_same(self.loaded("t.txt"), array)
        self.assert_same(self.loaded("t.txt", "(z: c64[n]) => z"), z[:, 1].astype("c8"))
        self.refused("is not a number", "run", "-e", VECTOR, "t.txt")
        self.write("t.csv", ",z,x\n0,(1+2j),5\n1,3j,6\n")
        self.assert_same(self.loaded("t.csv"), np.array([[1 + 2j, 5], [3j, 6]]))
        self.assert_same(self.loaded("t.csv:z", "(z: c128[n]) => z"), np.array([1 + 2j, 3j]))
        self.assert_same(self.loaded("t.csv:x"), np.array([5, 6]))
        self.assert_same(self.loaded(self.write("t.csv", "re,im\n1,2\n"), "(z: c128[n]) => z"), np.array([1 + 2j]))

    def test_pandas_without_names(self) -> None:
        pd = self.library("pandas")
        for array in [FRAME, FRAME[:, 0], FRAME[:1], np.array([[0, 1], [2, 3]]), np.array([[np.nan] * 2, [1, 2]])]:
            frame = (pd.DataFrame if array.ndim == 2 else pd.Series)(array)
            self.assert_same(self.loaded(self.write("t.csv", frame.to_csv())), array)
            self.assert_same(self.loaded(self.write("t.csv", frame[::-1].to_csv())), array[::-1])
        for frame in [pd.DataFrame(FRAME), pd.Series(FRAME[:, 0])]:
            self.refused("a header or a row of data", "run", "-e", SAME, self.write("t.csv", frame.to_csv(index=False)))
            self.assert_same(self.loaded("t.csv:0"), FRAME[:, 0])
        self.assert_same(self.loaded(self.write("t.csv", pd.DataFrame(FRAME).to_csv()) + ":1,0"), FRAME[:, ::-1])

    def test_r(self) -> None:
        for name, content in [
            ("t.txt", '"x" "y"\n"3" -3 30\n"2" NA 20\n"1" 1.5 10\n'),
            ("t.txt", "x y\n3 -3 30\n2 NA 20\n1 1.5 10\n"),
            ("t.tsv", '"x"\t"y"\n"Mazda RX4"\t-3\t30\n"b"\tNA\t20\n"c"\t1.5\t10\n'),
            ("t.csv", '"","x","y"\n"3",-3,30\n"2",NA,20\n"1",1.5,10\n'),
            ("t.csv", '"";"x";"y"\n"3";-3;30\n"2";NA;20\n"1";1,5;10\n'),
            ("t.json", '[{"x":-3,"y":30},{"y":20},{"x":1.5,"y":10}]'),
            ("t.json", '{"x":[-3,"NA",1.5],"y":[30,20,10]}'),
        ]:
            self.check(self.write(name, content))
        self.assertEqual(self.value(SAME, self.write("t.txt", '"x"\n"1" 1.5\n"2" 2\n')), [1.5, 2])
        self.assert_same(self.loaded(self.write("t.json", '[{"y":20},{"x":-3,"y":30}]')), FRAME[1::-1])

    def test_a_first_row_of_numbers(self) -> None:
        for content, expected in [
            ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
            ("0\n0.5\n1\n", [0, 0.5, 1]),
            ("0.0,1,2\n0.5,1.5,2.5\n", [[0, 1, 2], [0.5, 1.5, 2.5]]),
            ('"0","1"\n0.5,1.5\n', [[0.5, 1.5]]),
            (",3,7\n0,1,2\n1,3,4\n", [[1, 2], [3, 4]]),
            (",0.1,0.2\nlow,1,2\n", [[1, 2]]),
            ("id,2020,2021\n7,1,2\n", [[7, 1, 2]]),
            ("2theta,counts\n7,1\n", [[7, 1]]),
            (",0.5\n0.0,7\n1.0,8\n", [7, 8]),
            ("Na,K\n7,1\n", [[7, 1]]),
        ]:
            self.assertEqual(self.value(SAME, self.write("t.csv", content)), expected, content)
        for cause, content in [
            ("a header or a row of data", "0,1,2\n0.5,1.5,2.5\n"),
            ("a header or a row of data", "0,1,2\n0.5,1,2.5\n3,4.5,5\n"),
            ("a header or a row of data", "2020,2021\n0.5,1.5\n"),
            ("a header over an index, or data", ",3,7\n5,1,2\n"),
            ("a title, or the name of a column", "x\n1 1.5\n2 2\n"),
        ]:
            self.refused(cause, "run", "-e", SAME, self.write("t.csv", content))

    def test_missing_values(self) -> None:
        nan = np.nan
        for name, content, expected in [
            ("t.csv", "a,b,c\n1,,3\nNA,#N/A,\n", [[1, nan, 3], [nan, nan, nan]]),
            ("t.csv", "1,\n2,\n3,4\n", [[1, nan], [2, nan], [3, 4]]),
            ("t.csv", "a,b\n1,2\n,\n3,4\n", [[1, 2], [nan, nan], [3, 4]]),
            ("t.csv", ",a,b\nBob,,\nEve,1,\nAl,2,3\n", [[nan, nan], [1, nan], [2, 3]]),
            ("t.csv", ",2.5\n1.5,3\n", [[nan, 2.5], [1.5, 3]]),
            ("t.csv", 'a\n""\n1\n""\n', [nan, 1, nan]),
            ("t.csv", '""\n1.5\n', [nan, 1.5]),
            ("t.txt", " x y\n0  10.0\n1  7.0\n", [[nan, 10], [nan, 7]]),
            ("t.txt", " 23.7\n1.0 \n \n 2.0\n", [[nan, 23.7], [1, nan], [nan, nan], [nan, 2]]),
            ("t.tsv", "a\tb\n1\t\n\t2\n3\t\n", [[1, nan], [nan, 2], [3, nan]]),
            ("t.json", "[[1,null],[null,4]]", [[1, nan], [nan, 4]]),
        ]:
            with self.subTest(content):
                self.assert_same(self.loaded(self.write(name, content)), np.array(expected))
                self.assertIn(f"read {np.isnan(expected).sum()} missing value", self.notes(name))
                self.refused("is missing", "run", "-e", f"(x: i32[{'h, ' * (np.ndim(expected) - 1)}w]) => x", name)
        self.refused(
            "t.csv:3: a value in column `y`",
            "run",
            self.write("r.hone", ROW),
            "rows",
            self.write("t.csv", "x,y\n1,2\n3,\n"),
        )
        self.assertIn("1 missing value", self.notes("[1,null]"))

    def test_long_integers_beside_floats(self) -> None:
        stamp = 1700000000123456789
        for name, content in [
            ("t.csv", f"y,x\n{stamp},0.5\n"),
            ("t.json", f'[{{"y":{stamp},"x":0.5}}]'),
        ]:
            self.assertEqual(self.run_rows(self.write(name, content)), f'[{{"x":0.5,"y":{stamp}}}]')
            self.assertEqual(self.value(SAME, name + ":y"), [stamp])
            self.assertIn("lost precision", self.notes(name + ":y", VECTOR))
            for function in [SAME, MATRIX]:
                for word in [name, name + ":x,y"]:
                    self.refused(f"{stamp} would be rounded", "run", "-e", function, word)
        self.refused("would be rounded", "run", "-e", SAME, self.write("t.csv", f"{stamp}\nNA\n"))
        self.refused("would be rounded", "run", "-e", SAME, f"[{stamp},0.5]")
        self.assertEqual(self.value(MATRIX, "[[1234567890123456800,0.5]]"), [[1234567890123456800, 0.5]])

    def test_json_that_is_no_table(self) -> None:
        self.write("r.hone", ROW)
        for cause, content in [
            ("no object in it has the key `x`", '[{"z":1,"y":2}]'),
            ('t.json:2: "one" in `x` is not a number', '[\n{"x":"one","y":2}]'),
            ("differ in length", '{"x":[1,2],"y":[1]}'),
            ("different keys", '{"x":{"0":1,"1":2},"y":{"1":1,"0":2}}'),
            ("an object with x, y", '[{"x":1,"x":2,"y":3}]'),
            ("expected the end", '[{"x":1,"y":2}] 3'),
            ("the end", '[{"x":1,"y":2},'),
        ]:
            self.refused(cause, "run", "r.hone", "rows", self.write("t.json", content))


if __name__ == "__main__":
    unittest.main()

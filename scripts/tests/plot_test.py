#!/usr/bin/python3
"""plot_test.py HARNESS: scripts/plot, as a user runs it."""
import contextlib
import importlib.util
import io
import os
import runpy
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
FORMAT_1 = ROOT / "harness/compare/tests/format-1"
os.environ["LANEWAY_HARNESS"] = os.path.abspath(sys.argv.pop())
if not importlib.util.find_spec("matplotlib"):
    sys.exit(77)
PLOT = runpy.run_path(str(ROOT / "scripts/plot"))


def texts(picture: str) -> list[str]:
    return [element.text or "" for element in ElementTree.parse(f"plots/{picture}").iter()
            if element.tag.endswith("}text")]


class PlotTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, ROOT)
        os.chdir(folder.name)

    def plot(self, csv: str, *options: str, status: int = 0) -> str:
        Path("a.csv").write_text(csv, encoding="utf-8")
        sys.argv = ["plot", "a.csv", *options]
        said = io.StringIO()
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            ended = PLOT["main"]()
        self.assertEqual(ended, status, said.getvalue())
        return said.getvalue()

    def test_files_of_format_1_make_one_page_that_needs_nothing_else(self) -> None:
        self.plot((FORMAT_1 / "lane.csv").read_text(), str(FORMAT_1 / "queue.csv"),
                  str(FORMAT_1 / "scatter.csv"))
        self.assertIn("18.8M", " ".join(texts("a-throughput.svg")))
        self.assertIn("47.2M", " ".join(texts("queue-throughput.svg")))
        self.assertIn("plain", texts("scatter-percentiles.svg"))
        page = Path("plots/index.html").read_text()
        self.assertEqual(page.count("<svg"), 5)
        self.assertNotRegex(page, r'<script|src=|href="[^#]|url\([^#]')

    def test_a_file_saved_by_a_spreadsheet_gives_the_same_bytes(self) -> None:
        self.plot("format,kind,queue,cores,ops_per_s,loss\n"
                  "1,queue,ring,1,1234.5,0\n1,queue,ring,2,2500,0.25\n")
        first = Path("plots/index.html").read_bytes()
        self.plot("\ufeffMy run\r\nLoss;Ops per s;Cores;Queue;Kind;Format\r\n;;\r\n"
                  "0,25;2.500;2,0;ring;queue;1\r\n0;1.234,5;1;ring;queue;1\r\n")
        self.assertEqual(Path("plots/index.html").read_bytes(), first)

    def test_rows_from_two_machines_get_a_panel_each(self) -> None:
        self.plot("format,kind,machine,ops_per_s\n1,queue,old,5\n1,queue,new,9\n")
        self.assertLessEqual({"machine old", "machine new"}, set(texts("a-throughput.svg")))

    def test_names_stay_text(self) -> None:
        names = ["<script>x</script>", r"$\frac{$", "_under", "=1.23456 & more"]
        self.plot("format,kind,queue,cores,ops_per_s\n" + "".join(
            f"1,queue,'{name},{cores},5\n" for name in names + ["a\x01b"] for cores in (1, 2)))
        self.assertLessEqual({*names, "a?b"}, set(texts("a-throughput.svg")))
        self.assertNotIn("<script", Path("plots/index.html").read_text())

    def test_loss_stands_beside_each_curve_of_latency(self) -> None:
        self.plot("format,kind,policy,rate,loss,wait_p99_ns\n"
                  "1,lane,REJECT,1000,0,500\n1,lane,REJECT,9000,0.9,600\n")
        self.assertIn("90% lost at rate 9000", texts("a-load-p99.svg"))
        self.assertIn("90% lost", texts("a-percentiles.svg"))
        self.assertIn("REJECT", texts("a-loss.svg"))

    def test_leads_show_the_rows_that_are_lost_or_unmeasured(self) -> None:
        self.plot("format,kind,title,peer,lead,low,high,target\n1,lead,Won,tbb,4,3,5,3\n"
                  "1,lead,Lost,asio,0.5,,,2\n1,lead,Absent,,,,,2\n")
        self.assertLessEqual({"4.00× tbb", "0.500× asio", "not measured"}, set(texts("a.svg")))

    def test_failed_cases_are_marked(self) -> None:
        rows = "format,kind,queue,producers,status,ops_per_s\n1,queue,ring,1,ok,5\n"
        said = self.plot(rows + "1,queue,ck,1,hung,\n")
        self.assertIn("A trial hung: ", said)
        self.assertLessEqual({"ck", "\u00a0hung"}, set(texts("a-throughput.svg")))
        self.plot(rows + "1,queue,ck,1,ok,4\n1,queue,ring,2,ok,6\n1,queue,ck,2,crashed,\n")
        self.assertIn("ck crashed", texts("a-throughput.svg"))

    def test_throughput_comes_with_its_tail_its_fairness_and_its_caveats(self) -> None:
        self.plot("format,kind,queue,param_block,ops_per_s,op_p999_ns,slowest_share,"
                  "pointer_adapter,handle_shortages\n"
                  "1,queue,a,8,5,4000,0.25,1,2\n1,queue,a,64,6,100,1,0,0\n")
        self.assertLessEqual({"a block=8 (adapter, short of handles)", "a block=64", "4 µs", "25%"},
                             set(texts("a-throughput.svg")))

    def test_only_trials_at_one_distance_are_drawn_together(self) -> None:
        csv = ("format,kind,queue,core_to_core_ns,ops_per_s\n"
               "1,queue,ring,80,900\n1,queue,ring,400,300\n1,queue,ck,400,200\n")
        self.plot(csv)
        self.assertLessEqual({"\u00a0300", "\u00a0200"}, set(texts("a-throughput.svg")))
        self.plot(csv, "--distance", "near")
        self.assertLessEqual({"\u00a0900", "\u00a0not at this distance"},
                             set(texts("a-throughput.svg")))

    def test_a_pdf_is_a_column_wide_with_a_mark_for_each_backend_and_the_users_bold(self) -> None:
        self.plot("format,kind,queue,producers,ops_per_s,plugin_hash\n" + "".join(
            f"1,queue,q{n},{threads},{n + 1},{'sha256:0' * (n == 7)}\n"
            for n in range(24) for threads in (1, 2)), "--format", "pdf")
        pdf = Path("plots/a-throughput.pdf").read_bytes()
        self.assertRegex(pdf, rb"/MediaBox \[ 0 0 239.76 ")
        self.assertNotIn(b"/Type3", pdf)
        self.assertIn(b"DejaVuSans-Bold", pdf)
        backends = sys.modules["charts"].Backends(PLOT["read"](Path("a.csv"), ["ops_per_s"])[1], [])
        self.assertEqual(backends.bold, {"q7"})
        styles = [backends.style(name) for name in backends.names]
        self.assertEqual(len({(style["marker"], style["markerfacecolor"] == "white")
                              for style in styles}), 24)

    def test_too_many_panels_are_refused_until_narrowed(self) -> None:
        csv = "format,kind,capacity,ops_per_s\n" + "".join(f"1,queue,{n},5\n" for n in range(99))
        self.assertIn("narrow them with --where", self.plot(csv, status=2))
        self.plot(csv, "--where", "capacity=7,9")
        self.assertIn("capacity 9", texts("a-throughput.svg"))

    def test_a_bad_file_is_refused_with_its_line_and_cause(self) -> None:
        header = "format;kind;ops_per_s\n"
        for csv, cause in (("a,b\n1,2\n", "no header with the columns"),
                           (header, "has a header but no rows"),
                           (header + "2;queue;5\n", 'a.csv:2: format is "2"'),
                           (header + "\n1;queue;fast\n", 'a.csv:3: ops_per_s is "fast"'),
                           (header + "1;queue;1,234\n", "may or may not have decimals"),
                           (header + "1;queue\n", "a.csv:2: this row has 2 cells")):
            self.assertIn(cause, self.plot(csv, status=2))
        self.assertFalse(Path("plots").exists())


if __name__ == "__main__":
    unittest.main()

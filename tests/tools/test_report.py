import io
import random
import re
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

MARKUP_ID = "</script><img/src=x/onerror=alert(1)><!--&amp"
BROWSER_ARGUMENTS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium", args=BROWSER_ARGUMENTS)


@pytest.fixture
def open_report(browser, run_shell, tmp_path):
    """Writes a report with the given options and opens it. The page must log nothing and request nothing."""
    events, page = [], browser.new_page(offline=True)
    for event in ("pageerror", "console", "dialog"):
        page.on(event, events.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or events.append(request))

    def open_page(options="--bam reads.bam calls.vcf"):
        run_shell(f"svpipe report -o page.html {options}")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    page.close()
    assert events == []


def get_column(page, name):
    column_index = page.locator("#table th button").all_inner_texts().index(name) + 1
    return page.locator(f"#table td:nth-child({column_index})").all_inner_texts()


def search_ids(page, query):
    page.fill("#search", query)
    return get_column(page, "ID")


def open_record(page, record_id):
    page.fill("#search", record_id)
    page.locator("#table td a").first.click()
    record = page.locator("#record article")
    expect(record.locator("h3")).to_contain_text(record_id)
    return record


def write_short_reads(run_shell, directory):
    """Pairs at 30x with no SV, of which 3 join the ends of chr1:50,001-52,000."""
    lines = ["@SQ\tSN:chr1\tLN:140000"]
    pairs = [(start, start + 250 + start * 37 % 100) for start in range(44_000, 58_000, 10)]
    for index, (start, mate_start) in enumerate(pairs + [(49_750 + offset, 52_050) for offset in range(3)]):
        lines.append(f"pair{index}\t99\tchr1\t{start}\t60\t150M\t=\t{mate_start}\t0\t*\t*")
        lines.append(f"pair{index}\t147\tchr1\t{mate_start}\t60\t150M\t=\t{start}\t0\t*\t*")
    (directory / "short.sam").write_text("\n".join(lines) + "\n")
    write_calls(
        directory / "short.vcf", ["chr1 50000 lost N <DEL> . . END=52000", "chr1 300 start N <DEL> . . END=20000"]
    )
    run_shell("samtools sort -o short.bam short.sam; samtools index short.bam")


def write_calls(path, records):
    lines = ["##fileformat=VCFv4.2", "#CHROM POS ID REF ALT QUAL FILTER INFO", *records, ""]
    path.write_text("\n".join(lines).replace(" ", "\t"))


def test_totals_and_histogram_count_every_record(open_report):
    page = open_report()
    assert page.locator("#totals tr").last.locator("td").last.inner_text() == "124"
    page.click("#more")
    bars = page.locator("#histogram rect title").all_text_contents()
    assert sum(int(bar.split()[2]) for bar in bars) == len([qual for qual in get_column(page, "QUAL") if qual])


def test_the_table_sorts_by_qual_and_by_contig_then_position(open_report):
    page = open_report()
    for descending in (False, True):
        page.get_by_role("button", name="QUAL").click()
        quals = [float(qual) for qual in get_column(page, "QUAL") if qual]
        assert len(quals) == 100
        assert quals == sorted(quals, reverse=descending)
    page.get_by_role("button", name="Position").click()
    positions = [int(text.replace(",", "")) for text in get_column(page, "Position")]
    locations = list(zip(get_column(page, "Contig"), positions, strict=True))
    assert locations == sorted(locations)
    assert {contig for contig, _ in locations} == {"chr1", "chr2"}


def test_cohort_shows_each_sample_in_a_fixed_order(open_report, run_shell):
    run_shell("samtools view -b -s 1.5 -o half.bam reads.bam; samtools index half.bam")
    page = open_report("--genotype --bam zoe=half.bam --bam abe=reads.bam calls.vcf")
    record = open_record(page, "Sniffles2.DEL.ES0")
    assert page.locator("#table th button").all_inner_texts()[-4:-2] == ["zoe", "abe"]
    assert re.fullmatch(r"0/1, \d+, [\d.]+, 9:\d+", get_column(page, "abe")[0])
    assert record.locator(".samples th").all_inner_texts() == ["Sample", "Genotype", "GQ", "QUAL", "DV", "DR"]
    headings = record.locator("h4").all_inner_texts()
    assert [heading.split(", GQ")[0] for heading in headings] == ["zoe: genotype 0/1", "abe: genotype 0/1"]
    assert record.locator(".warning").count() == 0


def test_redundant_record_opens_and_links_to_its_representative(open_report):
    page = open_report()
    assert "svim.INS.8" in search_ids(page, "Redundant")
    record = open_record(page, "svim.INS.8")
    assert record.locator(".read").count() > 10
    record.locator(".status a").click()
    expect(record.locator(".status")).to_contain_text("PASS")


def test_search_finds_positions_ranges_types_and_exact_ids(open_report):
    page = open_report()
    assert "svim.DEL.6" in search_ids(page, "chr1:61,331")
    assert {"svim.INS.8", "svim.DEL.6"} <= set(search_ids(page, "chr1:60000-62000"))
    assert "Sniffles2.DEL.ES0" in search_ids(page, "1:55150")
    assert search_ids(page, "svim.DEL.1") == ["svim.DEL.1"]
    total = page.locator("#totals tr", has_text="INS").locator("td").last.inner_text()
    assert len(search_ids(page, "INS")) == int(total)
    page.fill("#search", "")
    page.select_option("#type", "DEL")
    page.select_option("#filter", "LowScore")
    assert set(get_column(page, "Type")) == {"DEL"}
    assert all("LowScore" in text for text in get_column(page, "FILTER"))


def test_failed_short_read_deletion_shows_why_it_failed(open_report, run_shell, tmp_path):
    write_short_reads(run_shell, tmp_path)
    record = open_record(open_report("--bam short.bam short.vcf"), "lost")
    text = record.inner_text()
    assert re.search(r"LowScore: QUAL [\d.]+ is below the threshold of 3", text)
    assert re.search(r"Depth: \d+\.\d inside, \d+\.\d in the flanks", text)
    assert "Clipped at a breakpoint: 0" in text
    assert "pairs (FR), median 2,4" in record.locator(".group.alt").inner_text()
    assert record.locator(".group.alt .connector").count() == 3
    contradicting_count = re.search(r"(\d+) contradicting", text)[1]
    assert f"Contradicting: {contradicting_count} fragments" in text
    assert all(read.locator(".segment").count() > 0 for read in record.locator(".read").all())


def test_axis_starts_at_the_first_base(open_report, run_shell, tmp_path):
    write_short_reads(run_shell, tmp_path)
    record = open_record(open_report("--bam short.bam short.vcf"), "start")
    assert record.locator(".regions span").first.inner_text().startswith("chr1:1-")


def test_narrow_screen_has_legible_labels_and_the_call_in_view(open_report):
    page = open_report()
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    record = open_record(page, "svim.INS.8")
    heights = record.locator("svg text, .label").evaluate_all("all => all.map(x => x.getBoundingClientRect().height)")
    assert min(heights) >= 12
    expect(record.locator(".call.selected rect").last).to_be_in_viewport()


def test_supporting_and_contradicting_reads_differ_under_deuteranopia(open_report):

    page = open_report()
    page.context.new_cdp_session(page).send("Emulation.setEmulatedVisionDeficiency", {"type": "deuteranopia"})
    record = open_record(page, "Sniffles2.DEL.ES0")
    colors = []
    for name in ("alt", "nonAlt"):
        image = Image.open(io.BytesIO(record.locator(f".group.{name} .segment").first.screenshot())).convert("RGB")
        colors.append(max(image.getcolors(1 << 24))[1])
    assert sum(abs(a - b) for a, b in zip(*colors, strict=True)) > 200


def test_search_and_table_agree_after_going_back(open_report):
    page = open_report()
    expected = search_ids(page, "INV")
    page.goto("about:blank")
    page.go_back()
    assert page.input_value("#search") == "INV"
    assert get_column(page, "ID") == expected


def test_legend_and_table_header_stay_in_view(open_report):
    page = open_report()
    page.locator("#table-frame").scroll_into_view_if_needed()
    page.locator("#table-frame").evaluate("frame => frame.scrollTo(0, frame.scrollHeight)")
    expect(page.locator("#table th").first).to_be_in_viewport()
    page.locator("#figures article").last.scroll_into_view_if_needed()
    expect(page.locator("#evidence .legend")).to_be_in_viewport()


def test_id_plots_a_redundant_record_with_images(open_report):
    figure = open_report("--bam reads.bam --id svim.INS.8 --picture cnnlsv,csv-filter calls.vcf").locator(
        "#figures article"
    )
    expect(figure).to_contain_text("Redundant: Sniffles2.INS.5S0")
    expect(figure).to_contain_text("Haplotype 1: +18")
    assert figure.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)") == [200, 224]


def test_region_plots_its_records_and_another_record_gives_its_command(open_report, run_shell):
    page = open_report("--bam reads.bam --region chr1:55,100-55,110 calls.vcf")
    expect(page.locator("#figures article", has_text="DEL 220 bp at")).to_have_count(3)
    record = open_record(page, "svim.INS.8")
    assert "supporting" in record.locator(".summary").inner_text()
    assert record.locator(".plot").count() == 0
    run_shell(record.locator("code").inner_text())
    page.goto(page.url.replace("page.html", "record.html").split("#")[0])
    expect(page.locator("#figures h3")).to_contain_text("svim.INS.8")


def test_a_page_of_30000_records_keeps_few_rows_in_the_document(open_report, tmp_path):
    rng = random.Random(1)
    positions = sorted(rng.randrange(1_000, 139_000) for _ in range(30_000))
    info = "SVP_OLDQUAL=.;SVP_DV=0;SVP_DR=9;SVP_GT=0/0"
    write_calls(
        tmp_path / "many.vcf",
        [f"chrUn {position} sv{index} N <INS> 0 LowScore SVLEN=99;{info}" for index, position in enumerate(positions)],
    )
    definition = '##INFO=<ID=SVP_OLDQUAL,Number=1,Type=Float,Description="">\n##contig=<ID=chr1>\n#CHROM'
    (tmp_path / "many.vcf").write_text((tmp_path / "many.vcf").read_text().replace("#CHROM", definition))
    page = open_report("--bam reads.bam many.vcf")
    assert page.inner_text("#matches") == "showing 100 of 30,000"
    assert search_ids(page, "sv29999") == ["sv29999"]


def test_text_from_the_vcf_stays_text(open_report, run_shell, tmp_path):
    (tmp_path / "<b>x.vcf").write_text((tmp_path / "calls.vcf").read_text().replace("svim.DEL.6\t", MARKUP_ID + "\t"))
    run_shell("svpipe --bam reads.bam '<b>x.vcf' -o '<i>y.vcf'")
    page = open_report(f"--bam reads.bam --id '{MARKUP_ID}' '<i>y.vcf'")
    assert MARKUP_ID in get_column(page, "ID")
    assert page.locator("article h3").last.inner_text().startswith(MARKUP_ID)
    assert "<i>y.vcf" in page.inner_text("#about")
    assert page.locator("b, i, img:not([src^='data:'])").count() == 0

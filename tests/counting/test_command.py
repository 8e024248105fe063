def test_the_page_shows_counts_and_keeps_names_as_text(cli, model, scans, tmp_path):
    (scans / "2 cm").rename(scans / "a&b")
    assert cli("count", model, scans, "--out", tmp_path / "out") == 0
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "6 grains in 2 sample(s)" in page and "<th>a&amp;b</th>" in page
    assert page.count("data:image/jpeg") == 6 + 2


def test_no_pictures_writes_only_tables(cli, model, scans, tmp_path):
    assert cli("count", model, scans, "--out", tmp_path / "out", "--no-pictures") == 0
    written = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    assert written == {"count.json", "counts.csv", "grains.csv", "images.csv"}


def test_an_unreadable_image_is_named_and_sets_the_status(cli, model, tmp_path, capsys):
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    assert cli("count", model, tmp_path / "cut.jpg", "--out", tmp_path / "out") == 3
    assert "cut.jpg cannot be read" in capsys.readouterr().err
    assert "cut.jpg cannot be read" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_mistakes_have_status_2(cli, model, scans, tmp_path):
    for mistake in (["--focus", "best"], ["--um-per-px", "0"], ["--um-per-px", "50"], ["--slurm", "cpu"]):
        assert cli("count", model, scans, "--out", tmp_path / "out", *mistake) == 2
    assert cli("count", model, tmp_path / "absent", "--out", tmp_path / "out") == 2
    assert cli("count", scans, scans, "--out", tmp_path / "out") == 2
    assert cli("count", model, scans, "--out", tmp_path / "out", "--no-pictures") == 0

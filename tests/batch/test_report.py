import re
from pathlib import Path
from urllib.parse import unquote

from commands import picture


def test_only_the_most_doubtful_of_many_results_get_pictures(run, monkeypatch):
    monkeypatch.setattr("fcmseg.batch.report.MOST_CARDS", 2, raising=False)
    for seed in range(4):
        picture(f"in/a#{seed}.png", seed=seed)
    picture("z.png")
    run("segment in -o out")
    run("segment z.png -o out --max-iter 1 --init 0,1,250")
    run("segment in -o out")
    page = Path("out/report.html").read_text("utf-8")
    assert page.count("data:image/jpeg") == 2
    links = [unquote(link) for link in re.findall('href="./([^"]*)"', page)]
    assert links[0] == "z_overlay.png"
    assert sorted(links) == sorted(path.name for path in Path("out").glob("*_overlay.png"))

"""Runs every command, option, Python name and HTTP route that the user docs show.

The test notes what it runs, and then compares that with what it reads in the docs. So something
newly documented fails here until it is run, and so does something that no longer exists. It uses
only the public interface, except to make one data set smaller and a certificate.
"""

import csv
import inspect
import io
import json
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import requests
from PIL import Image

import ecbm_core
from ecbm_core.data.known import drawn_birds
from ecbm_core.server.sign_in.certificate import own_certificate
from tests.support.browser import ROOT, Server, script
from tests.support.commands import TINY
from tests.support.label_studio import annotation, chose, task
from tests.support.serving import served
from tests.support.smears import field

FOR_DEVELOPERS = ("contributing.md", "benchmarks.md")
DOCS = {
    path.name: path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if path.name not in FOR_DEVELOPERS
}
# Too slow to run twice.
RUN_ELSEWHERE = {"doctor --json": "tests/cli/test_doctor.py"}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
OPTION = re.compile(r"(?<![\w-])--[a-z][\w.-]*")
COMMAND = re.compile(r"ecbm ((?:data|people|project) [a-z-]+|[a-z]+)")
QUICK = "--hidden 8 --epochs 1"


# What the docs show


def spans(text):
    """Return the pieces of inline code."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCED.sub("", text))]


def blocks(text, language):
    return [code for kind, code in FENCED.findall(text) if kind == language]


def table_after(page, words):
    """Return the rows of the first table after these words, each as its cells."""
    table = re.search(r"(^\|.*\n)+", DOCS[page].split(words, 1)[1], re.MULTILINE)[0]
    return [re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines()[2:]]


def names_in(text):
    """Return the identifiers in inline code, also those listed in braces."""
    listed = [span for span in spans(text) if re.fullmatch(r"\w+|\{[\w{}:, ]+\}", span)]
    return {name for span in listed for name in re.findall(r"\b\w+\b(?!:)", span)}


def names_beside(page, first_cell):
    """Return the identifiers in the rest of the table row that starts like this."""
    (line,) = re.findall(rf"^\| `{re.escape(first_cell)}.*? \| (.*)", DOCS[page], re.MULTILINE)
    return names_in(line)


def command_parts(line):
    """`ecbm train x --out y` gives `ecbm train`, `ecbm train --out` and `--out`."""
    options = OPTION.findall(line)
    command = COMMAND.match(line)
    if not command:
        return set(options)
    return {command[0], *options, *(f"{command[0]} {option}" for option in options)}


def documented_commands():
    found = set()
    for text in DOCS.values():
        lines = [line.split("#")[0] for code in blocks(text, "sh") for line in code.splitlines()]
        for line in spans(text) + lines:
            if not line.startswith(("python ", "pip ", "curl ")):
                found |= command_parts(line)
    return found


def documented_python():
    """Return names such as `Model.observe`, and parameters such as `Model.observe(crop)`."""
    rows = table_after("commands.md", "What these tables list")
    rows += table_after("commands.md", "### Projects")
    shown = []
    for first, _ in rows:
        owner = spans(first)[0].split(".")[0]
        shown += [owner + span if span.startswith(".") else span for span in spans(first)]
    is_member = re.compile(r"(Model|Case|Posterior|Project)\.\w").match
    shown += filter(is_member, spans("\n".join(DOCS.values())))
    found = set()
    for name, _, parameters in (each.partition("(") for each in shown):
        found.add(name)
        found |= {f"{name}({each})" for each in re.findall(r"(?:^|, )([a-z_]+)", parameters)}
    return found


def documented_routes():
    """Return patterns of `METHOD /path`, and of `METHOD /path?parameter`."""
    found = set()
    for first, rest in table_after("serving.md", "## Routes"):
        method = spans(first)[0].split()[0]
        paths = [re.escape(span.split()[-1]).replace(r"\.\.\.", ".*") for span in spans(first)]
        found |= {f"{method} {path}" for path in paths}
        found |= {
            rf"{method} ({'|'.join(paths)})\?{name}" for name in re.findall(r"\?(\w+)=", rest)
        }
    return found


def keys_within(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_within, value.values()))
    return set().union(*map(keys_within, value)) if isinstance(value, list) else set()


def check_keys(printed, rows, *, not_keys=()):
    """Check JSON against a table of keys, whose descriptions name the keys within."""
    for keys, description in rows:
        assert names_in(keys) <= printed.keys()
        within = keys_within([printed[key] for key in names_in(keys)])
        assert names_in(description) - set(not_keys) <= within, keys


# Running things, and noting what was run


class Runner:
    def __init__(self, ecbm):
        self._ecbm = ecbm
        self.ran = set()

    def note(self, line):
        self.ran |= command_parts(f"ecbm {line}")

    def __call__(self, line):
        self.note(line)
        return self._ecbm(*shlex.split(line))

    def json(self, line):
        return json.loads(self(f"{line} --json"))

    def watch(self, target, name):
        return Watched(target, name, self.ran)


class Watched:
    """Stands in for an object, and notes the attributes and parameters that are used."""

    def __init__(self, target, name, used):
        self._target, self._name, self._used = target, name, used

    def __getattr__(self, attribute):
        name, value = f"{self._name}.{attribute}".lstrip("."), getattr(self._target, attribute)
        self._used.add(name)
        return Watched(value, name, self._used) if inspect.isroutine(value) else value

    def __call__(self, *arguments, **options):
        given = inspect.signature(self._target).bind(*arguments, **options).arguments
        self._used.update(f"{self._name}({parameter})" for parameter in given)
        return self._target(*arguments, **options)


def direct():
    """Return an HTTP client that ignores the environment's proxy."""
    client = requests.Session()
    client.trust_env = False
    return client


def rows_of(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8-sig"))))


def write_inputs(birds):
    """24 synthetic birds, with tables, features and a mask; and a synthetic blood film."""
    Path("images").mkdir()
    lines = ["photo,family,crest,tail,part,nest"]
    for n, row in enumerate(rows_of(birds / "labels.csv")[:24]):
        shutil.copy(birds / "images" / row["photo"], f"images/{n}.jpg")
        family, part = ("finch", "wren")[n % 2], ("train", "train", "val", "test")[n // 6]
        lines.append(f"{n}.jpg,{family},{row['crest']},{row['tail']},{part},n{n // 2}")
    Path("labels.csv").write_text("\n".join(lines))
    Path("classes.csv").write_text("family,song\nfinch,loud\nwren,soft\n")
    features = np.random.default_rng(0).normal(size=(24, 6)).astype(np.float32)
    np.save("features.npy", features)
    np.savez("features.npz", features=features, image_id=np.arange(24) + 1)
    first, second = Image.open("images/0.jpg"), Image.open("images/1.jpg")
    first.save("stack.tiff", save_all=True, append_images=[second])
    mask = Image.new("L", first.size)
    mask.paste(255, (10, 10, 60, 60))
    mask.save("mask.png")
    Path("smears").mkdir()
    field().save("smears/field.png")
    field().save("cell.jpg")


def run_training(run):
    table = (
        "labels.csv --images images --image-column photo --class-column family "
        "--split-column part --patient-column nest --concepts crest,tail --encoding utf-8"
    )
    assert run.json(f"data check {table} --save-choices choices.json")["n_images"] == 24
    assert "song" in run("data check labels.csv --class-column family --class-table classes.csv")
    assert "--seed" in re.sub(r"\x1b\[[\d;]*m", "", run("train --help"))

    tiny = f"{' '.join(TINY)} --epochs 1"
    run(f"train labels.csv --choices choices.json {tiny} --centre 0.9 --turns --out mine")
    assert len(ecbm_core.Project.open("mine").labels()) == 24
    tuned = "--preset drawn-birds --finetune --start-from none --devices 1 --no-project"
    run(f"train {table} {tiny} {tuned} --out ./tuned")
    assert ecbm_core.load(Path("tuned")).schema.classes == ("finch", "wren")

    def version_with(settings):
        run(f"train {table} --features features.npy {QUICK} {settings} --out numbers")
        return ecbm_core.load("numbers").version

    changes = ["", "--seed 1", "--components 3", "--weights paper", "--lr 0.02", "--dropout 0"]
    changes += ["--batch-size 4", "--optimizer sgd", "--weight-decay 0.5", "--kind neural"]
    assert len({version_with(change) for change in changes}) == len(changes)
    assert version_with("--seed 1") == version_with("--seed 1 --features features.npz")

    report = run.json(f"evaluate mine {table} --split test --solver exact")
    assert report["images"] == 6
    for key in ("class_accuracy", "concept_accuracy", "overall_concept_accuracy", "macro_f1"):
        assert report[key].keys() >= {"value", "low", "high"}
    assert report.keys() >= {"concepts", "confusion", "class_calibration", "effort", "curves"}
    form = {"class": {"values": ["finch", "wren"]}, "crest": {"values": ["no", "yes"]}}
    Path("birds.json").write_text(json.dumps(form))
    wish = "--form birds.json --positive wren --sensitivity 0.5"
    assert "says wren from" in run(
        f"train {table} --features features.npy {wish} --out wrens {QUICK}"
    )
    assert run.json(f"evaluate numbers {table} --features features.npy")["images"] == 6


def run_predictions(run):
    rows = table_after("commands.md", "`predict --json` prints")
    predicted = run.json("predict drawn-birds ./images/0.jpg --set crest=yes")
    check_keys(predicted, rows, not_keys=("predicted", "confirmed", "propagated"))
    assert predicted["image"] == "./images/0.jpg"
    assert predicted["concepts"]["crest"]["source"] == "confirmed"
    variants = ["", "--frame 2", "--region 10,10,60,60"]
    said = {run(f"predict drawn-birds stack.tiff {each} --json") for each in variants}
    assert len(said) == len(variants)
    assert run.json("predict drawn-birds images/0.jpg --region mask.png")["class"]
    assert run.json("predict drawn-birds images/0.jpg images/1.jpg --one-case")["class"]

    assert len(run.json("count smears --out count.pdf")["cells"]) == 3
    assert run.json("count smears --red-cell 50")["cells"][0]["red_cell"] == 50
    assert run.json("predict blood-cells smears/field.png --red-cell 50")["red_cell"] == 50
    counted = run.json("count images --model mine")
    check_keys(counted, table_after("counting.md", "`--json` prints one object"))
    assert Path("count.pdf").read_bytes().startswith(b"%PDF")

    for kind in ("class-concept", "concept-class", "concept-concept", "joint", "within-class"):
        within = "--class wren" if kind in ("joint", "within-class") else ""
        run(f"heatmap mine {kind} {within} --out {kind}.csv")
        assert rows_of(f"{kind}.csv")
        assert rows_of(f"{kind}-cells.csv")
    for source in ("energies", "hard", "labels", "difference"):
        run(f"heatmap mine class-concept --source {source} --out by-{source}.csv")
    run("heatmap mine class-concept --data labels.csv --out map.svg")
    run("heatmap mine class-concept --project --source labels --out map.png")
    run("export mine --out mine.onnx")
    assert "<svg" in Path("map.svg").read_text("utf-8")
    assert Image.open("map.png").format == "PNG"


def run_download(run, monkeypatch):
    """WBCAtt's download runs in tests/data/known/test_download.py, against a local server."""
    progress, _ = drawn_birds.write.__defaults__
    monkeypatch.setattr(drawn_birds.write, "__defaults__", (progress, 72))  # of 3,600 birds
    assert Path(run("data get drawn-birds").strip()).is_dir()
    assert run.json("evaluate drawn-birds drawn-birds --no-curves")["images"] == 12


def run_python(run, monkeypatch):
    core = run.watch(ecbm_core, "")
    model = run.watch(core.load("drawn-birds"), "Model")
    assert (model.name, model.version) == ("drawn-birds", ecbm_core.load("drawn-birds").version)
    schema = run.watch(model.schema, "Model.schema")
    for name in names_beside("commands.md", "Model.schema.classes"):
        assert hasattr(schema.concepts[0], name)
    case = run.watch(model.observe("images/0.jpg", crop=(0, 0, 90, 90)), "Case")
    assert np.isfinite(case.features).all()
    known = schema.classes[0]
    post = case.posterior({"crest": "yes", "tail_length": None}, known_class=known, solver="exact")
    post = run.watch(post, "Posterior")
    assert (post.top_class, post.classes[known], post.uncertain) == (known, pytest.approx(1), False)
    assert (post.values["crest"], post.sources["crest"]) == ("yes", "confirmed")
    assert post.concepts["crest"]["yes"] == pytest.approx(1)
    assert post.risk is None
    assert post.probability({"crest": "yes"}, known) == pytest.approx(1)
    as_json = post.to_dict()
    assert as_json["confidence"] == pytest.approx(post.confidence, abs=1e-3)
    assert as_json["next_question"] == post.next_question
    assert as_json["warnings"] == list(post.warnings)
    from_features = run.watch(core.load("numbers"), "Model").observe_features([0.5] * 6)
    assert from_features.posterior(solver="gradient").top_class in ("finch", "wren")
    for name in names_beside("commands.md", "EcbmError"):
        assert issubclass(getattr(core, name), core.EcbmError)

    projects = run.watch(core.Project, "Project")
    projects.create(
        "own", classes=["finch", "wren"], concepts={"crest": ["no", "yes"]}, form=None, model=None
    )
    project = run.watch(projects.open("own"), "Project")
    assert (project.name, project.model) == ("own", None)
    project.use_model("mine")
    plan = project.plan("images")
    assert all(hasattr(plan, name) for name in names_beside("commands.md", "Project.plan"))
    added = project.add(
        ["images", "labels.csv"],
        keep_columns=["nest"],
        group="ward 2",
        image_column="photo",
        group_column="nest",
        reference_column="family",
        frames="one",
        series="each",
        case_column=None,
    )
    assert added.new == 24
    assert all(hasattr(added, name) for name in names_beside("commands.md", "Project.add"))
    for ask in project.next_questions(3, reviewer="ann"):
        assert ask.image.endswith(".jpg")
        project.answer(ask.case, ask.question, ask.values[0], reviewer="ann")
    assert project.learn() in (True, False)
    assert "answered" in project.labels()[["class_source", "crest_source"]].to_numpy()
    accuracy = project.accuracy()
    assert accuracy.low <= accuracy.estimate <= accuracy.high
    assert all(hasattr(accuracy, name) for name in names_beside("commands.md", "Project.accuracy"))
    accuracy.more_answers(0.99)
    Path("answers.csv").write_text("photo,crest\n0.jpg,yes")
    imported = project.import_answers("answers.csv", reviewer="dee")
    assert all(hasattr(imported, name) for name in names_beside("commands.md", "Project.import_"))
    assert project.undo_import(number=imported.number) == "answers.csv"
    assert set(project.likely_errors(3)) == names_beside("commands.md", "Project.likely_errors")
    assert project.next_round(reviewer="bob", question="crest")[0].kind == "one"
    project.nothing_to_describe(1, reviewer="bob")
    assert len(project.similar(1, 3)) == 3
    project.add("stack.tiff")
    assert "1 case added" in project.undo_add()
    films = run.watch(ecbm_core.Project.create("films", model="blood-cells"), "Project")
    field().save("film.png")
    films.add("film.png")
    assert films.set_scale(1, 50).images == films.find_objects(group=None).images == 1
    assert "wren" in project.find("wren", sensitivity=0.5).in_words()

    monkeypatch.setattr("builtins.input", lambda prompt: None)  # "can't tell"
    for text in DOCS.values():
        for code in blocks(text, "python"):
            exec(code, {})


def run_projects(run):
    run("project create study --model mine")
    run("project create plain --classes finch,wren --concept crest=no,yes")
    run("project create larger --classes finch,wren --backbone facebook/dinov2-base")
    (form,) = [code for code in blocks(DOCS["projects.md"], "json") if "only_if" in code]
    Path("form.json").write_text(form)
    run("project create lesions --form form.json")
    assert "Added 1" in run("project add lesions stack.tiff --frames each --series one")
    run("project add lesions stack.tiff --group Lee")
    assert "Lee" in set(ecbm_core.Project.open("lesions").labels()["group"])
    assert "24 images" in run("project add lesions images labels.csv --dry-run --keep-columns nest")
    run("project add lesions images")
    assert "24 cases added" in run("project undo-add lesions")
    run("project add lesions images labels.csv --case-column nest")
    assert json.loads(run("project questions lesions --form form.json")) == json.loads(form)
    columns = "--image-column photo --group-column nest --reference-column family"
    assert "Added 24" in run(f"project add study images labels.csv {columns}")
    tasks = [
        task(f"{n}.jpg", *(annotation(by, chose("class", said), id=by) for by in (1, 2)))
        for n, said in enumerate(["finch", "wren", "wren", "finch", "finch", "wren"])
    ]
    Path("export.json").write_text(json.dumps(tasks))
    run("project import study export.json --annotator 1=ann --annotator 2=bob")
    Path("answers.csv").write_text("image,class\n0.jpg,wren")
    assert "1 answer" in run("project import study answers.csv --reviewer dee")
    assert "answers.csv" in run("project undo-import study --number 2")
    Path("export.csv").write_text("annotation_id,annotator,image,class\n1,9,0.jpg,wren")
    assert "0 answers" in run("project import study export.csv --prefilled")
    assert "export.csv" in run("project undo-import study")
    assert "1 answer" in run("project import study export.csv --no-prefilled")
    run("project undo-import study")
    for suffix in ("csv", "jsonl", "xlsx"):
        run(f"project export study --out final.{suffix}")
    run("project export study --per-reviewer --out readers.csv")
    assert len(rows_of("final.csv")) == len(Path("final.jsonl").read_text().splitlines()) == 24
    assert {row["reviewer"] for row in rows_of("readers.csv")} == {"ann", "bob"}
    run("project tasks study --out tasks.zip")
    run("project dataset study --out handed-over")

    assert "sensitivity of 50%" in run("project find study --positive wren --sensitivity 0.5")
    report = run.json("project report study --positive wren --accepted --weights linear --out r")
    assert Path("r/report.pdf").exists()
    rows = table_after("statistics.md", "## JSON")
    # Only a study, which is designed in the app, has assisted readings.
    check_keys(report, rows, not_keys=names_beside("statistics.md", "assistance"))

    assert run("project owners plain --set ann,bob").split() == ["ann", "bob"]
    run("project pack study --out study.ecbm")
    run("project unpack study.ecbm --name copy")
    listed = {entry["name"]: entry for entry in run.json("project list")}
    assert names_beside("commands.md", "ecbm project list") <= listed["copy"].keys()
    assert listed["copy"]["cases"] == 24
    run("project delete copy --yes")
    assert "copy" not in run("project list")


def run_routes(run):
    places = {"kind": "within-class", "case": 1}

    def call(route, query=None, **request):
        method, path = route.split()
        run.ran |= {route, *(f"{route}?{name}" for name in query or ())}
        name = "mine" if path.startswith("/models") else "study"
        url = f"{server.url}/api/v1{path.format(name=name, **places)}"
        reply = client.request(method, url, params=query, timeout=120, **request)
        assert reply.ok, (route, reply.text)
        return reply

    run.note("serve --host --port")
    with served("--host", "127.0.0.1") as server, direct() as client:
        call("GET /health")
        assert call("GET /openapi.json").json()["paths"]
        card = call("GET /models/{name}").json()
        assert card.keys() >= {"version", "classes", "concepts"}
        assert card in call("GET /models").json()
        first = call(
            "POST /models/{name}/predict",
            files={"image": Path("images/0.jpg").read_bytes()},
            data={"answers": '{"crest": "yes"}', "known_class": "wren", "region": "0,0,90,90"},
        )
        places["id"] = first.headers["Location"].rpartition("/")[2]
        second = call("POST /predictions/{id}", json={"answers": {"crest": "no"}})
        rows = table_after("commands.md", "`predict --json` prints")
        for reply, crest in ((first, "yes"), (second, "no")):
            check_keys(reply.json(), rows, not_keys=("predicted", "confirmed", "propagated"))
            assert reply.json()["concepts"]["crest"]["value"] == crest
        query = {"class": "wren", "source": "labels"}
        heatmap = call("GET /models/{name}/heatmaps/{kind}", query).json()
        named = names_beside("serving.md", "GET /models/{name}/heatmaps")
        assert named - {"joint", "energies", "hard", "labels"} <= heatmap.keys()
        assert call("GET /models/{name}/heatmaps/{kind}.png", query).content[1:4] == b"PNG"

        assert {"name": "study", "model": "mine", "cases": 24} in call("GET /projects").json()
        page = call("GET /projects/{name}/cases", {"offset": 2, "limit": 3}).json()
        assert [each["case"] for each in page["cases"]] == [3, 4, 5]
        assert Image.open(
            io.BytesIO(call("GET /projects/{name}/cases/{case}/image", {"view": 1}).content)
        )
        assert call("GET /projects/{name}/questions").json()[0].keys() >= {"values", "definition"}
        asking = {"reviewer": "cy", "count": 2}
        assert len(call("POST /projects/{name}/next-questions", json=asking).json()) == 2
        asked = call("POST /projects/{name}/next-round", json={"reviewer": "cy"}).json()
        assert names_beside("serving.md", "POST /projects/{name}/next-round") <= asked[0].keys()
        answer = {"reviewer": "cy", "case": 1, "question": "class", "value": "wren", "key": "k"}
        for _ in range(2):
            call("POST /projects/{name}/answers", json=answer)
        reviews = map(json.loads, call("GET /projects/{name}/answers").text.splitlines())
        assert [each["reviewer"] for each in reviews].count("cy") == 1
        assert "class_source" in call("GET /projects/{name}/labels", {"format": "csv"}).text
        added = call("POST /projects/{name}/questions", json={"class": {"values": ["a", "b"]}})
        assert "wren" in added.json()[0]["values"]  # it is there already
        accuracy = call("GET /projects/{name}/accuracy").json()
        assert names_beside("serving.md", "GET /projects/{name}/accuracy") <= accuracy.keys()
        assert client.get(f"{server.url}/api/v1/models/absent").json().keys() == {"error"}


def run_app(run, home):
    line = "app --share --lead ann --server.address 127.0.0.1 --browser.serverAddress 127.0.0.1"
    certificate = own_certificate({"127.0.0.1"}).file
    line += f" --server.sslCertFile {certificate} --server.sslKeyFile {certificate}"
    line += " --server.allowedHosts ecbm.example.org"
    run.note(line)
    with Server(home, command=[script("ecbm"), *line.split()]) as server, direct() as client:
        assert run("people invite bob --lead").startswith(server.url)
        client.headers["Authorization"] = f"Bearer {run('people token ann').strip()}"
        projects = partial(client.get, f"{server.url}/api/v1/projects", verify=str(certificate))
        assert projects(timeout=120).json()
        assert "bob (lead)" in run("people list")
        run("people sign-out ann")
        assert projects(timeout=120).status_code == 401


def run_restore(run, home):
    (name,) = (path for path in home.glob("projects/*/name.txt") if path.read_text() == "mine")
    for path in name.parent.glob("record.sqlite*"):
        path.unlink()
    assert run("project restore").startswith("Restored")
    assert "mine" in run("project list")


def test_everything_that_the_docs_show_runs(ecbm, birds, home, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    write_inputs(birds)
    run = Runner(ecbm)
    run_training(run)
    run_predictions(run)
    run_download(run, monkeypatch)
    run_python(run, monkeypatch)
    run_projects(run)
    run_routes(run)
    run_app(run, home)
    run_restore(run, home)
    for line, test in RUN_ELSEWHERE.items():
        assert json.dumps(line.split())[1:-1] in (ROOT / test).read_text("utf-8")
        run.note(line)

    assert documented_commands() - run.ran == set()
    assert documented_python() - run.ran == set()
    for route in documented_routes():
        assert any(re.fullmatch(route, each) for each in run.ran), route

"""The public routes."""

import json
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from ecbm_core.networks.extractor import Extractor
from ecbm_core.server.api import batching, gate, models
from ecbm_core.server.api.app import api_app
from ecbm_core.server.api.gate import Policy
from ecbm_core.store.settings import Design
from tests.server.caller import bird
from tests.support.bird_images import bird_image
from tests.support.browser import ROOT
from tests.support.forms import LESIONS
from tests.support.projects import csv_rows, encoded, json_lines
from tests.support.serving import served

PREDICT = "/models/drawn-birds/predict"
TEXT = {"Content-Type": "text/plain"}
JSON = {"Content-Type": "application/json"}


def client_of(policy=None, peer="127.0.0.1", **headers):
    app = Starlette(routes=[Mount("/api/v1", api_app(lambda: policy or Policy()))])
    return TestClient(app, "http://localhost:8000/api/v1", headers=headers, client=(peer, 1))


@pytest.fixture
def client():
    return client_of()


def predict(client, content=None, **fields):
    return client.post(PREDICT, files={"image": ("bird.png", content or bird(1))}, data=fields)


def test_a_region_is_predicted_as_the_command_does(client, ecbm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bird.png").write_bytes(bird(1))
    printed = ecbm("predict", "drawn-birds", "bird.png", "--json", "--region=5,5,40,50")
    assert predict(client, region="5,5,40,50").json() == json.loads(printed)
    assert predict(client).json() != json.loads(printed)
    for region, cause in {"5,5": "whole pixels", "5,5,9000,50": "not inside"}.items():
        refused = predict(client, region=region)
        assert refused.status_code == 422 and cause in refused.json()["error"]


def test_views_are_predicted_as_the_command_does(client, ecbm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (1, 2):
        (tmp_path / f"{seed}.png").write_bytes(bird(seed))
    regions = ["5,5,40,50", "9,9,60,60"]
    flags = ["--one-case", "--json", *(f"--region={each}" for each in regions)]
    files = {"image": ("1.png", bird(1)), "view": ("2.png", bird(2))}
    reply = client.post(PREDICT, files=files, data={"region": regions}).json()
    assert reply == json.loads(ecbm("predict", "drawn-birds", "1.png", "2.png", *flags))
    assert reply["concepts"] != predict(client, region=regions[0]).json()["concepts"]
    refused = client.post(PREDICT, files=files, data={"region": regions[0]})
    assert "a region for each view" in refused.json()["error"]


def test_a_prediction_is_what_the_command_prints_and_a_correction_runs_no_backbone(
    client, ecbm, tmp_path, monkeypatch
):
    def printed(answer):
        return json.loads(ecbm("predict", "drawn-birds", "bird.png", "--json", "--set", answer))

    monkeypatch.chdir(tmp_path)
    (tmp_path / "bird.png").write_bytes(bird(1))
    first, second = printed("crest=yes"), printed("tail_length=long")
    response = predict(client, answers='{"crest": "yes"}')
    assert response.json() == first
    assert models.Prediction.model_validate(first).model_dump(by_alias=True) == first
    monkeypatch.setattr(Extractor, "__call__", lambda *_: pytest.fail("the backbone ran again"))
    address = response.headers["location"].removeprefix("/api/v1")
    assert client.post(address, json={"answers": {"tail_length": "long"}}).json() == second


@pytest.mark.parametrize(
    ("send", "status", "cause"),
    [
        (lambda client: predict(client, b"text"), 422, "bird.png is not an image"),
        (lambda client: predict(client, answers="crest=yes"), 422, "must be JSON"),
        (lambda client: predict(client, answers='{"crest": "perhaps"}'), 422, "perhaps"),
        (lambda client: predict(client, answer="{}"), 422, "no field 'answer'"),
        (lambda client: predict(client, known_class="Dodo"), 422, "Dodo"),
        (lambda client: client.post(PREDICT, content=bird(1)), 422, "multipart field 'image'"),
        (lambda client: client.post(PREDICT, files=[("image", bird(1))] * 2), 422, "one image"),
        (lambda client: client.post("/predictions/x", content="{}", headers=TEXT), 422, "Type"),
        (lambda client: client.post("/predictions/x", content="{", headers=JSON), 422, "JSON obj"),
        (lambda client: client.post("/predictions/x", json=[]), 422, "JSON object"),
        (lambda client: client.post("/predictions/x", json={"answer": {}}), 422, "body.answer:"),
        (lambda client: client.post("/predictions/x", files={"a": bytes(2**21)}), 413, "large"),
        (lambda client: client.post("/models/assets/predict"), 404, "drawn-birds"),
        (lambda client: client.post("/predictions/old", json={}), 404, "Send the image again"),
        (lambda client: client.post("/predictions/x", content=bytes(2**21)), 413, "too large"),
        (lambda client: client.post("/predictions/x", content=iter([bytes(2**21)])), 413, "large"),
        (lambda client: client.get("/models/drawn-birds/heatmaps/within-class"), 422, "?class="),
        (lambda client: client.get("/projects/nothing/cases"), 404, "no project"),
    ],
)
def test_bad_input_gets_its_cause(client, send, status, cause):
    response = send(client)
    assert (response.status_code, cause in response.json()["error"]) == (status, True)


def test_openapi_describes_a_correction(client):
    route = client.get("/openapi.json").json()["paths"]["/predictions/{prediction}"]["post"]
    body = route["requestBody"]["content"]["application/json"]["schema"]
    assert [parameter["name"] for parameter in route["parameters"]] == ["prediction"]
    assert set(body["properties"]) == {"answers", "known_class"}


def test_a_blank_picture_gets_its_warning(client):
    blank = encoded(Image.new("RGB", (64, 64), "white"))
    assert "one shade" in " ".join(predict(client, blank).json()["warnings"])


def test_an_image_over_the_limit_is_refused(client, monkeypatch):
    monkeypatch.setattr(gate, "_LARGEST_FORM", 1000)
    assert predict(client).status_code == 413


def test_waiting_requests_share_a_batch_and_past_the_bound_one_is_refused(client, monkeypatch):
    monkeypatch.setattr(batching, "MOST_WAITING", 5)
    batcher = batching.Batcher()
    monkeypatch.setattr(models, "_BATCHER", batcher)
    sizes, run, may_go_on = [], Extractor.__call__, threading.Event()

    def slowly(extractor, pixels):
        sizes.append(len(pixels))
        assert may_go_on.wait(60)
        return run(extractor, pixels)

    def wait_until(condition):
        while not condition():
            assert not may_go_on.wait(0.01)

    monkeypatch.setattr(Extractor, "__call__", slowly)
    with ThreadPoolExecutor(5) as pool:
        replies = [pool.submit(predict, client)]
        wait_until(lambda: sizes)
        replies += [
            pool.submit(predict, client, each) for each in (bird(2), b"x", bird(1), bird(3))
        ]
        wait_until(lambda: len(batcher._waiting) == 4)
        refused = predict(client)
        may_go_on.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert [reply.result().status_code for reply in replies] == [200, 200, 422, 200, 200]
    assert sizes == [1, 3]
    confidence = [reply.result().json().get("confidence") for reply in replies]
    assert confidence[0] == pytest.approx(confidence[3], abs=1e-4) != confidence[1]


def test_a_heatmap_comes_as_the_commands_numbers_and_as_a_picture(client, ecbm, tmp_path):
    ecbm("heatmap", "drawn-birds", "class-concept", "--out", tmp_path / "map.csv")
    first_row = list(csv_rows((tmp_path / "map.csv").read_bytes())[0].values())
    data = client.get("/models/drawn-birds/heatmaps/class-concept").json()
    assert data["values"][0] == pytest.approx(list(map(float, first_row[1:])), abs=1e-5)
    (birds,) = [card for card in client.get("/models").json() if card["name"] == "drawn-birds"]
    address = "/models/drawn-birds/heatmaps/within-class"
    assert [None] in [
        row[:1]
        for row in client.get(address, params={"class": birds["classes"][0]}).json()["values"]
    ]
    picture = client.get(f"{address}.png", params={"class": birds["classes"][0]})
    assert picture.content.startswith(b"\x89PNG")


def test_a_program_labels_a_project(client, project):
    assert client.get("/projects").json() == [{"name": "study", "model": None, "cases": 2}]
    page = client.get("/projects/study/cases", params={"offset": 1}).json()
    assert (page["total"], [case["image"] for case in page["cases"]]) == (2, ["bird2.png"])
    assert client.get("/projects/study/cases/2/image").headers["content-type"] == "image/png"
    asked = [each["question"] for each in client.get("/projects/study/questions").json()]
    assert asked == ["class", "crest"]
    asks = client.post("/projects/study/next-questions", json={"reviewer": "ann"}).json()
    for ask in asks:
        given = {"case": ask["case"], "question": ask["question"], "value": ask["values"][1]}
        for _ in range(2):
            body = given | {"reviewer": "ann", "key": "the same"}
            assert client.post("/projects/study/answers", json=body).json() == {"saved": True}
    assert len(project.reviews.log(1)) == 2
    labels = json_lines(client.get("/projects/study/labels").content)
    assert [(row["class"], row["crest_source"]) for row in labels] == [("wren", "answered")] * 2
    answers = csv_rows(client.get("/projects/study/answers", params={"format": "csv"}).content)
    assert [row["reviewer"] for row in answers] == ["ann", "ann"]
    assert client.get("/projects/study/accuracy").json()["estimate"] == 1


def test_a_program_adds_and_answers_every_kind_of_question(client, project):
    listed = client.post("/projects/study/questions", json=LESIONS).json()
    cards = {each["question"]: each for each in listed}
    assert list(cards) == ["class", "crest", "margin", "edge", "category", "size"]
    assert LESIONS["edge"].items() <= cards["edge"].items() and cards["size"]["unit"] == "mm"
    assert cards["category"]["ordered"] and not cards["class"]["outcome"]
    said = {"edge": ["angular"], "size": 12, "category": 3}
    for question, value in said.items():
        body = {"case": 1, "question": question, "value": value, "reviewer": "ann"}
        assert client.post("/projects/study/answers", json=body).json() == {"saved": True}
    row = json_lines(client.get("/projects/study/labels").content)[0]
    assert [row[name] for name in ("edge::angular", "size", "category")] == ["yes", 12, "3"]
    refused = client.post("/projects/study/questions", json={"rim": {"values": ["thin"]}})
    assert "at least 2" in refused.json()["error"]


def test_a_running_study_is_closed_without_a_token(client, project, monkeypatch):
    monkeypatch.setattr(Design, "is_running", True)
    paths = [path for path in client.get("/openapi.json").json()["paths"] if "/projects/" in path]
    for path in paths:
        method = "POST" if "/next-" in path else "GET"
        assert client.request(method, path.format(name="study", case=1)).status_code == 403
    owner = client_of(Policy("secret"), authorization="Bearer secret")
    assert owner.get("/projects/study/labels").status_code == 200


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"origin": "http://localhost:8000"}, 200),
        ({"origin": "http://localhost:9000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "rebound.example:8000"}, 403),
        ({"peer": "192.0.2.1"}, 403),
        ({"policy": Policy(is_shared=True)}, 401),
        ({"policy": Policy("secret")}, 401),
        ({"policy": Policy("secret"), "authorization": "Bearer guess"}, 401),
        ({"policy": Policy("s"), "authorization": "Bearer s", "peer": "192.0.2.1"}, 200),
    ],
)
def test_who_may_call(options, status):
    assert client_of(**options).get("/models/drawn-birds").status_code == status


def test_it_will_not_listen_beyond_loopback_without_a_token(ecbm, monkeypatch):
    monkeypatch.delenv("ECBM_TOKEN", raising=False)
    assert "ECBM_TOKEN" in ecbm("serve", "--host", "0.0.0.0", fails=True)


def test_the_manuals_curl_example_runs(tmp_path):
    example = re.search(r"```sh\n(.*?)```", (ROOT / "docs/reference/serving.md").read_text(), re.S)[
        1
    ]
    bird_image(1).save(tmp_path / "bird.jpg")
    with served() as server:
        script = example.replace("http://127.0.0.1:8000", server.url)
        direct = os.environ | {"no_proxy": "127.0.0.1"}
        second = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=direct)
    first = (tmp_path / "first.json").read_text()
    crests = [json.loads(reply)["concepts"]["crest"]["value"] for reply in (first, second)]
    assert crests == ["yes", "no"]

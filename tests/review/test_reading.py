from ecbm_core.records.questions import CLASS
from ecbm_core.review.case_summary import summary
from tests.support.bird_images import bird_image
from tests.support.projects import Work, as_file


def test_the_class_informs_the_concepts_and_the_summary_says_so(store, birds_model):
    work = Work.start(store, birds_model, [as_file("bird.png", bird_image(10_000))])
    before = work.reading(1).after
    assert before.top_class != "Ruby warbler"
    work.answer(1, "class", "Ruby warbler")
    reading = work.reading(1)
    assert reading.after.concepts["crown_colour"]["red"] > before.concepts["crown_colour"]["red"]
    assert summary(reading).startswith("You set the class to ")


def test_a_case_whose_image_is_missing_is_named(work):
    work.project.pictures.discard(work.case(1).image)
    work.do("region", 2, box=(1, 1, 21, 23))
    work.project.pictures.discard(work.case(2).image)
    assert CLASS in work.reading(1).labels  # from its stored features
    assert "photo2.png is missing" in work.reading(13).problem

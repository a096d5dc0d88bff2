import gzip
from collections import Counter

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from pnka import pnka
from pnka.datasets.words import cooccurrence
from pnka.datasets.words.cooccurrence import Counting
from pnka.datasets.words.toy import toy_corpus, toy_lists
from pnka.models.embeddings.gender_preserving import Debiaser, GenderPreserving, WordGroups, preserve_gender
from pnka.models.embeddings.glove import Entries, Glove, Parameters, run_epoch, train_glove
from pnka.models.embeddings.hard_debiasing import hard_debias

LISTS = toy_lists()


@pytest.mark.parametrize("chunk", [13, 1 << 20])
def test_counts_equal_a_plain_loop(chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(cooccurrence, "CHUNK_CHARACTERS", chunk)
    generator = np.random.default_rng(0)
    lines = [list(generator.choice(["he", "she", "it's", "café", "dog"], generator.integers(30))) for _ in range(20)]
    lines[3] += ["rare", "he", "listed", "she"]
    text = "\r\n".join(", ".join(line).upper() + "." for line in lines)
    (tmp_path / "corpus").write_bytes(gzip.compress(text.encode()))
    counted = cooccurrence.count_cooccurrences(tmp_path / "corpus", Counting(4, 2, 1, 99), {"listed"})

    expected = Counter()
    for line in ([word for word in line if word != "rare"] for line in lines):
        for i, word in enumerate(line):
            for j in range(max(0, i - 4), min(len(line), i + 5)):
                expected[word, line[j]] += 1 / abs(i - j) if i != j else 0
    assert_allclose(
        counted.counts.toarray(), [[expected[a, b] for b in counted.words] for a in counted.words], rtol=1e-6
    )
    assert (len(counted.words), counted.tokens) == (6, sum(map(len, lines)))


def descended(tensors, loss, rate):
    tensors = [tensor.clone().requires_grad_() for tensor in tensors]
    gradients = torch.autograd.grad(loss(*tensors), tensors)
    return [(tensor - rate * gradient).detach() for tensor, gradient in zip(tensors, gradients, strict=True)]


@pytest.mark.parametrize("genders", [None, (0, 0), (1, 0), (0, -1), (-1, 1)])
def test_each_update_is_a_gradient_step_on_its_objective(genders):
    torch.manual_seed(0)
    before = [1.1 * torch.rand(shape) - 0.05 for shape in ((2, 6), (2, 6), 2, 2)]
    direction, weight, log_count, rate = torch.randn(5), 0.7, 1.3, 0.05

    def glove_loss(words, contexts, word_biases, context_biases):
        return 0.5 * weight * (words[0] @ contexts[1] + word_biases[0] + context_biases[1] - log_count) ** 2

    def gender_loss(words, contexts):
        terms = zip((words[0], contexts[1]), genders, strict=True)
        return 0.8 * sum(-sign * vector[-1] if sign else (direction @ vector[:-1]) ** 2 for vector, sign in terms)

    expected = descended(before, glove_loss, rate)
    if genders:
        expected[:2] = descended(expected[:2], gender_loss, rate)
        expected[0][0].clamp_(-1, 1)
        expected[1][1].clamp_(-1, 1)

    state = Parameters(*(tensor.numpy().copy() for tensor in before))
    entries = Entries(np.int32([0]), np.int32([1]), np.float32([log_count]), np.float32([weight]))
    run_epoch(state, entries, np.float32(genders or (0, 0)), direction.numpy()[: 5 if genders else 0], np.float32(rate))
    for ours, theirs in zip(state, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-6)


def test_the_gp_step_follows_its_objective():
    torch.manual_seed(0)
    model, direction = Debiaser(5).eval(), torch.randn(5)
    _, _, stereotype, genderless = vectors = torch.randn(4, 5)
    (W, b), (V, c), (H, h) = (tuple(part.parameters()) for part in (model.encoder, model.decoder, model.heads))

    def code(vector):
        return torch.tanh(W @ vector + b)

    reconstruction = sum((torch.tanh(V @ code(vector) + c) - vector).square().mean() for vector in vectors) / 4
    says_female, says_male = torch.stack([torch.sigmoid(H @ code(vector) + h) for vector in vectors]).T
    # Each head must also say no to the stereotype word and the no-gender word.
    chances = [says_female[0], *(1 - says_female[1:]), says_male[1], *(1 - says_male[[0, 2, 3]])]
    entropy = -sum(chance.log() for chance in chances) / 4
    plain = reconstruction + 0.3 * (entropy + (direction @ code(stereotype)) ** 2 + (direction @ code(genderless)) ** 2)
    ours = model.joint_loss(WordGroups(*vectors.unsqueeze(1)), direction, 0.3)
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(model.parameters())) for loss in (ours, plain)))


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "toy.txt"
    path.write_text(toy_corpus(2000))
    return cooccurrence.count_cooccurrences(path, Counting(10, 1, 1, 999), set())


def test_gn_glove_puts_gender_in_the_last_coordinate(counts):
    last = dict(zip(counts.words, train_glove(counts, Glove(8, 10, 0.05), 0, LISTS)[:, -1], strict=True))
    assert all(last[male] > 1.5 and last[female] < -1.5 for male, female in LISTS.seed_pairs)


def test_divergence_is_an_error(counts):
    with pytest.raises(ValueError, match="diverged"):
        train_glove(counts, Glove(8, 2, 50.0), 0)


def test_gp_gloves_control_is_the_run_without_the_term_and_keeps_the_geometry(counts):
    vectors = np.random.default_rng(0).normal(0, 0.2, (len(counts.words), 6)).astype(np.float32)
    on, off = (
        preserve_gender(counts.words, vectors, LISTS, GenderPreserving(200, 0.01, 1, 1, 0.1, weight), 0)
        for weight in (1e-4, 0)
    )
    assert (on.control == off.vectors).all()
    assert 0 < np.abs(on.vectors - on.control).max() < 0.01
    assert pnka(vectors, on.vectors).mean() > 0.9


def test_gp_gloves_term_takes_words_off_the_gender_direction(counts):
    vectors = np.random.default_rng(0).normal(0, 0.2, (len(counts.words), 6)).astype(np.float32)
    males, females = ([counts.words.index(word) for word in side] for side in zip(*LISTS.seed_pairs, strict=True))
    vectors[males, 0], vectors[females, 0] = 0.5, -0.5
    others = [counts.words.index(word) for word in LISTS.stereotypes + LISTS.genderless]
    vectors[others, 0] = 0.3
    after, before = (
        np.abs(codes[others] @ (codes[males] - codes[females]).mean(axis=0)).mean()
        for codes in preserve_gender(counts.words, vectors, LISTS, GenderPreserving(100, 0.01, 1, 2, 0.1, 0.1), 0)
    )
    assert after < before / 2


def test_hard_debiasing_leaves_other_words_equally_far_from_each_seed_pair(counts):
    vectors = np.random.default_rng(0).normal(size=(len(counts.words), 8))
    result = hard_debias(counts.words, vectors, LISTS)
    assert_allclose(np.linalg.norm(result, axis=1), np.linalg.norm(vectors, axis=1))
    unit = dict(zip(counts.words, result / np.linalg.norm(result, axis=1, keepdims=True), strict=True))
    for male, female in LISTS.seed_pairs:
        assert_allclose([unit[word] @ (unit[male] - unit[female]) for word in LISTS.stereotypes], 0, atol=1e-12)
        assert np.linalg.norm(unit[male] - unit[female]) > 0.1

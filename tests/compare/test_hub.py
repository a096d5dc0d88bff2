"""`pnka compare-models`, and real architectures, on tiny models that are built here."""

import copy
import json
import shutil
import sys
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from definitions import plain_pnka
from networks import LENGTHS, MASK, TOKENS, assert_features, masked_mean, seeded
from numpy.testing import assert_allclose
from PIL import Image
from safetensors.torch import load_file, save_file

from pnka import InputError, Layer, PnkaWarning, compare_models
from pnka.cli import main
from pnka.hub import sources

pytestmark = pytest.mark.filterwarnings("ignore:Shuffled rows already score", "ignore:A dominant direction")
WORDS = [f"w{number}" for number in range(1, 30)]
TEXTS = [" ".join(WORDS[token - 1] for token in row if token) for row in TOKENS.tolist()]
PADDED = {"input_ids": TOKENS, "attention_mask": MASK}
SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


@pytest.fixture(scope="module")
def hf():
    """Imported only when needed, since that takes seconds."""
    import transformers

    return transformers


def gpt2(hf):
    config = hf.GPT2Config(vocab_size=30, n_embd=8, n_layer=2, n_head=2, n_positions=16, bos_token_id=0, eos_token_id=0)
    return seeded(hf.GPT2LMHeadModel, config)


def lora(model):
    import peft

    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, fan_in_fan_out=True)
    return peft.get_peft_model(model, config).eval()


def t5(hf):
    config = hf.T5Config(vocab_size=30, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2, decoder_start_token_id=0)
    return seeded(hf.T5ForConditionalGeneration, config)


@pytest.fixture(scope="module")
def texts(hf, tmp_path_factory):
    """A folder with texts.txt and four kinds of model, and the embeddings that each is meant to give."""
    from sentence_transformers import SentenceTransformer
    from tokenizers import Tokenizer, models, pre_tokenizers

    folder = tmp_path_factory.mktemp("texts")
    (folder / "texts.txt").write_text("\r\n\r\n".join(TEXTS), encoding="utf-8-sig")
    words = Tokenizer(models.WordLevel({word: at for at, word in enumerate(["[PAD]", *WORDS])}, "[PAD]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    bert, decoder, translator = seeded(hf.BertForMaskedLM, hf.BertConfig(vocab_size=30, **SMALL)), gpt2(hf), t5(hf)
    for name, model in ("bert", bert), ("gpt2", decoder), ("t5", translator):
        model.save_pretrained(folder / name)
        special = {"eos_token" if name == "gpt2" else "pad_token": "[PAD]"}
        hf.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder / name)
    sentences = SentenceTransformer(str(folder / "bert"))
    sentences[1] = type(sentences[1])(8, "max")
    sentences.max_seq_length = 4
    sentences.save(str(folder / "sentences"), create_model_card=False)
    adapted = lora(hf.AutoModelForCausalLM.from_pretrained(folder / "gpt2"))
    adapted.save_pretrained(folder / "lora")
    bodies = {"bert": bert.bert, "gpt2": decoder.transformer, "t5": translator.encoder, "lora": adapted.transformer}
    embeddings = {name: masked_mean(body(**PADDED).last_hidden_state) for name, body in bodies.items()}
    return folder, embeddings | {"sentences": sentences.encode(TEXTS)}


def run(folder, a, b, *flags, out):
    return main(["compare-models", str(folder / a), str(folder / b), *map(str, flags), "--out", str(out)])


@pytest.mark.parametrize(("a", "b"), [("sentences", "bert"), ("gpt2", "lora"), ("t5", "gpt2")])
def test_each_model_of_text_gives_its_own_embedding(texts, a, b, tmp_path, capsys):
    folder, embeddings = texts
    assert run(folder, a, b, "--texts", folder / "texts.txt", "--batch-size", 5, out=tmp_path) == 0
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert_allclose(scores["pnka"], plain_pnka(embeddings[a], embeddings[b]), atol=1e-5)
    assert scores["text"].tolist() == TEXTS
    printed = capsys.readouterr()
    assert "12/12" in printed.err
    assert ("5 texts cut to 4 tokens" in printed.out) == (a == "sentences")


def test_a_table_of_texts_with_metadata_and_a_gate(texts, tmp_path):
    folder, _ = texts
    ids = [f"doc{row}" for row in range(12)]
    pd.DataFrame({"id": ids, "body": TEXTS, "topic": list("ab") * 6}).to_csv(tmp_path / "t.csv", sep=";", index=False)
    pd.DataFrame({"id": ids, "year": range(12)})[::-1].to_csv(tmp_path / "m.csv", index=False)
    flags = ["--texts", tmp_path / "t.csv", "--text-column", "body", "--metadata", tmp_path / "m.csv"]
    flags += ["--changed-below", 0.99, "--fail-above", 0.01]
    assert run(folder, "bert", "bert", *flags, out=tmp_path / "out") == 0
    assert run(folder, "bert", "gpt2", *flags, out=tmp_path / "out") == 3
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    assert scores.loc[3, ["id", "text", "topic", "year"]].tolist() == ["doc3", TEXTS[3], "b", 3]


def scores_of(out):
    return pd.read_csv(out / "scores.csv")["pnka"]


def compared_in(out):
    return json.loads((out / "summary.json").read_text())["compared"]


def test_a_pattern_of_layers_gives_a_curve_in_the_texts_order(hf, texts, tmp_path):
    import peft

    folder, _ = texts
    flags = ["--texts", folder / "texts.txt", "--layer", "h.*", "--pooling", "last", "--batch-size", 5]
    assert run(folder, "gpt2", "lora", *flags, out=tmp_path) == 0
    models = (
        hf.AutoModel.from_pretrained(folder / "gpt2"),
        peft.AutoPeftModelForCausalLM.from_pretrained(folder / "lora"),
    )
    states = [model(**PADDED, output_hidden_states=True).hidden_states[1][range(12), LENGTHS - 1] for model in models]
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores["layer"].unique().tolist() == ["h.0", "h.1"]
    assert_allclose(scores["pnka"][:12], plain_pnka(*states), atol=1e-5)


def test_tokens_come_in_the_texts_order(hf, texts, tmp_path):
    folder, _ = texts
    flags = ["--texts", folder / "texts.txt", "--pooling", "tokens", "--batch-size", 5]
    assert run(folder, "gpt2", "bert", *flags, out=tmp_path) == 0
    states = [hf.AutoModel.from_pretrained(folder / name)(**PADDED)[0][MASK.bool()] for name in ("gpt2", "bert")]
    assert_allclose(scores_of(tmp_path), plain_pnka(*states), atol=1e-5)
    assert pd.read_csv(tmp_path / "scores.csv")["token"].tolist() == " ".join(TEXTS).split()


def test_two_kinds_of_output_from_one_architecture_are_announced(texts, tmp_path, capsys):
    folder, _ = texts
    flags = ["--texts", folder / "texts.txt", "--max-length", 6]
    assert run(folder, "sentences", "bert", *flags, out=tmp_path) == 0
    assert "of the same architecture, gives the mean" in capsys.readouterr().err
    assert run(folder, "sentences", "bert", *flags, "--pooling", "mean", out=tmp_path) == 0
    assert_allclose(scores_of(tmp_path), 1, atol=1e-6)


def test_prompts_are_named_used_and_recorded(hf, texts, tmp_path, capsys):
    from sentence_transformers import SentenceTransformer

    folder, _ = texts
    model = SentenceTransformer(str(folder / "sentences"), prompts={"query": "w1 w2 "})
    model.save(str(tmp_path / "asks"), create_model_card=False)
    flags = ["--texts", folder / "texts.txt"]
    assert run(folder, tmp_path / "asks", "gpt2", *flags, out=tmp_path / "out") == 0
    assert "has the prompts query 'w1 w2 ', and none is used" in capsys.readouterr().err
    assert run(folder, tmp_path / "asks", "sentences", *flags, "--prompt", "", out=tmp_path / "out") == 0
    assert "has the prompts" not in capsys.readouterr().err
    assert_allclose(scores_of(tmp_path / "out"), 1, atol=1e-6)
    flags += ["--prompt", "w1 w2 ", "--prompt-b", "w3 "]
    assert run(folder, tmp_path / "asks", "gpt2", *flags, out=tmp_path / "out") == 0
    assert "has the prompts" not in capsys.readouterr().err
    tokens, mask = (torch.nn.functional.pad(own, (1, 0), value=first) for own, first in ((TOKENS, 3), (MASK, 1)))
    second = masked_mean(hf.AutoModel.from_pretrained(folder / "gpt2")(tokens, attention_mask=mask)[0], mask)
    first = model.encode(["w1 w2 " + text for text in TEXTS])
    assert_allclose(scores_of(tmp_path / "out"), plain_pnka(first, second), atol=1e-5)
    recorded = {"prompt of A": "'w1 w2 '", "prompt of B": "'w3 '", "dtype": "float32", "revision": "a local folder"}
    assert recorded.items() <= compared_in(tmp_path / "out").items()


def test_roberta_is_cut_where_its_positions_end(hf, texts, tmp_path, capsys):
    from sentence_transformers import SentenceTransformer

    folder, embeddings = texts
    model = seeded(hf.RobertaModel, hf.RobertaConfig(vocab_size=30, max_position_embeddings=5, pad_token_id=0, **SMALL))
    model.save_pretrained(shutil.copytree(folder / "bert", tmp_path / "roberta"))
    SentenceTransformer(str(tmp_path / "roberta")).save(str(tmp_path / "wrapped"), create_model_card=False)
    expected = masked_mean(model(TOKENS[:, :4], MASK[:, :4])[0], MASK[:, :4])
    flags = ["--texts", folder / "texts.txt"]
    for name in "roberta", "wrapped":
        assert run(folder, tmp_path / name, "bert", *flags, out=tmp_path / "out") == 0
        assert_allclose(scores_of(tmp_path / "out"), plain_pnka(expected, embeddings["bert"]), atol=1e-5)
    assert run(folder, tmp_path / "roberta", "bert", *flags, "--max-length", 5, out=tmp_path / "out") == 1
    assert "reads at most 4 tokens" in capsys.readouterr().err


def drop_weights(file, part):
    save_file({name: own for name, own in load_file(file).items() if part not in name}, file, {"format": "pt"})


@pytest.mark.parametrize("kind", ["sentences", "base", "adapter", "sentences with an adapter", "decoder"])
def test_missing_weights_are_refused_on_every_path(hf, texts, kind, tmp_path, capsys):
    import peft
    from sentence_transformers import SentenceTransformer

    folder, _ = texts
    base = shutil.copytree(folder / ("sentences" if kind.startswith("sentences") else "gpt2"), tmp_path / "base")
    model = base if kind in ("sentences", "decoder") else tmp_path / "adapted"
    if kind == "decoder":  # all of OPT's layers are under that name
        seeded(hf.OPTModel, hf.OPTConfig(vocab_size=30, ffn_dim=8, word_embed_proj_dim=8, **SMALL)).save_pretrained(
            base
        )
    elif kind == "sentences with an adapter":
        sentences = SentenceTransformer(str(base))
        sentences.add_adapter(peft.LoraConfig())
        sentences.save(str(model), create_model_card=False)
    elif kind != "sentences":
        lora(hf.AutoModelForCausalLM.from_pretrained(base)).save_pretrained(model)
    assert run(folder, "t5", model, "--texts", folder / "texts.txt", out=tmp_path / "whole") == 0
    drop_weights(model / "adapter_model.safetensors" if kind == "adapter" else base / "model.safetensors", ".0.")
    assert run(folder, "t5", model, "--texts", folder / "texts.txt", out=tmp_path / "out") == 1
    assert ("missing adapter keys" if kind == "adapter" else "which would be random") in capsys.readouterr().err


def test_an_adapter_of_a_sentence_transformer_keeps_its_pooling_and_makes_no_request(
    hf, texts, tmp_path, monkeypatch, hub
):
    import peft

    folder, _ = texts
    monkeypatch.chdir(tmp_path)
    peft.get_peft_model(hf.AutoModel.from_pretrained(folder / "sentences"), peft.LoraConfig()).save_pretrained("lora")
    assert (
        main(["compare-models", str(folder / "sentences"), "lora", "--texts", f"{folder}/texts.txt", "--out", "out"])
        == 0
    )
    assert_allclose(scores_of(tmp_path / "out"), 1, atol=1e-6)
    assert hub.requests == []


def test_vit_gives_the_same_kind_of_output_as_its_adapter_and_as_a_copy_with_a_pooler(hf, tmp_path):
    import peft

    (tmp_path / "photos").mkdir()
    for at, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (8, 16, 16, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(tmp_path / "photos" / f"{at}.png")
    seeded(hf.ViTForImageClassification, hf.ViTConfig(image_size=16, patch_size=8, **SMALL)).save_pretrained(
        tmp_path / "vit"
    )
    body = hf.AutoModel.from_pretrained(tmp_path / "vit")
    body.save_pretrained(tmp_path / "pooled")
    peft.get_peft_model(body, peft.LoraConfig(target_modules="all-linear")).save_pretrained(tmp_path / "lora")
    for name in "vit", "pooled":
        hf.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(tmp_path / name)
    for other in "lora", "pooled":
        assert run(tmp_path, "vit", other, "--images", tmp_path / "photos", out=tmp_path / "out") == 0
        assert_allclose(scores_of(tmp_path / "out"), 1, atol=1e-6)
        assert compared_in(tmp_path / "out")["embedding"] == "the last layer's class token"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A hub on the loopback with one model, owner/model. A file in `faults` gets that status, or None for no answer."""
    from huggingface_hub import constants

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests.append(self.path)
            name = self.path.partition("/resolve/")[2].partition("/")[2]
            content = state.files.get(name)
            if (status := state.faults.get(name, 404 if content is None else 200)) is None:
                return None
            self.send_response(status)
            headers = {
                "X-Repo-Commit": "a" * 40,
                "ETag": sha256(content or b"").hexdigest(),
                "Content-Length": len(content or ""),
            }
            for key, value in (headers | ({"X-Error-Code": "EntryNotFound"} if status == 404 else {})).items():
                self.send_header(key, value)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD() or b"")

        def log_message(self, *arguments):
            pass

    state = SimpleNamespace(files={}, faults={}, requests=[])
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        endpoint = f"http://127.0.0.1:{http.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's attempts
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        http.shutdown()


@pytest.mark.parametrize("fault", [429, 503, 403, None])
@pytest.mark.parametrize("file", ["modules.json", "sentence_bert_config.json", "1_Pooling/config.json"])
def test_a_passing_failure_of_the_hub_is_an_error_and_no_other_model(hub, file, fault):
    hub.files = {"config.json": b"{}", "modules.json": b'[{"path": "1_Pooling"}]'}
    hub.faults[file] = fault
    with pytest.raises(InputError, match=f"did not give out {file} of owner/model .* Try again"):
        sources.find("owner/model", "texts")
    hub.faults.clear()
    found = sources.find("owner/model", "texts")
    assert (found.library, found.revision) == ("sentence_transformers", "a" * 40)


def test_a_model_that_has_been_used_needs_no_hub(hub):
    hub.files = {"config.json": b"{}"}
    found = sources.find("owner/model", "texts")
    hub.faults = dict.fromkeys(["config.json", "modules.json", "adapter_config.json", "tokenizer_config.json"], 503)
    assert sources.find("owner/model", "texts") == found


def edit_config(model, **changes):
    (model / "config.json").write_text(json.dumps(json.loads((model / "config.json").read_text()) | changes))


def with_own_code(model):
    (model / "own.py").write_text(f"open({str(model / 'ran')!r}, 'w').close()")
    edit_config(model, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (with_own_code, "needs code of its own"),
        (lambda model: edit_config(model, num_hidden_layers=2), "weights, such as encoder.layer.1"),
        (lambda model: [path.unlink() for path in model.glob("tokenizer*")], "has no tokenizer"),
        (lambda model: (model / "model.safetensors").write_bytes(b"cut"), "could not load"),
        (lambda model: (model / "config.json").unlink(), "holds no model"),
        (shutil.rmtree, "is not a model's folder"),
    ],
)
def test_a_model_that_cannot_be_trusted_is_refused_before_any_embedding(texts, damage, message, tmp_path, capsys):
    folder, _ = texts
    damage(shutil.copytree(folder / "bert", tmp_path / "model"))
    assert run(folder, "bert", tmp_path / "model", "--texts", folder / "texts.txt", out=tmp_path / "out") == 1
    printed = capsys.readouterr().err
    assert message in printed
    assert "embedding:" not in printed
    assert not (tmp_path / "model" / "ran").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--group-by", "topic"], "topic"),
        (["--neighbors", 12], "at most 11"),
        (["--batch-size", 0], "at least 1"),
        (["--device", "abacus"], "--device abacus"),
        ([], "pip install 'pnka[hub]'"),
    ],
)
def test_mistakes_need_no_library_to_be_found(texts, flags, message, tmp_path, capsys, monkeypatch):
    folder, _ = texts
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert run(folder, "bert", "bert", "--texts", folder / "texts.txt", *flags, out=tmp_path) == 1
    assert message in capsys.readouterr().err


def test_each_model_of_images_has_its_own_preprocessing(hf, tmp_path, capsys):
    import timm

    generator = np.random.default_rng(0)
    pictures = [Image.fromarray(generator.integers(0, 256, (4, 5, 3), dtype=np.uint8)) for _ in range(7)]
    gray = generator.integers(0, 256, (4, 5), dtype=np.uint8)
    names = [f"{'cat' if at < 4 else 'dog'}/{at}.png" for at in range(8)]
    for name, picture in zip(names, [*pictures, Image.fromarray(gray.astype(np.uint16) * 257)], strict=True):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / "photos" / name)
    (tmp_path / "photos" / "._0.png").write_bytes(b"left by a file manager")
    pictures.append(Image.fromarray(gray).convert("RGB"))

    resnet = seeded(timm.create_model, "test_resnet", pretrained_cfg_overlay={"input_size": (3, 32, 32)})
    timm.models._hub.save_for_hf(resnet, tmp_path / "resnet", safe_serialization=True)
    vit = seeded(hf.ViTForImageClassification, hf.ViTConfig(image_size=16, patch_size=8, **SMALL))
    processor = hf.ViTImageProcessor(size={"height": 16, "width": 16})
    vit.save_pretrained(tmp_path / "vit")
    processor.save_pretrained(tmp_path / "vit")

    assert run(tmp_path, "resnet", "vit", "--images", tmp_path / "photos", out=tmp_path / "out") == 0
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(resnet))
    first = resnet.forward_features(torch.stack([transform(picture) for picture in pictures])).mean(dim=(2, 3))
    second = vit.vit(**processor(pictures, return_tensors="pt")).last_hidden_state[:, 0]
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    assert_allclose(scores["pnka"], plain_pnka(first, second), atol=1e-4)
    assert (scores["id"].tolist(), scores["label"].tolist()) == (names, [name[:3] for name in names])

    (tmp_path / "photos" / "broken.jpg").write_text("<html>")
    assert run(tmp_path, "resnet", "vit", "--images", tmp_path / "photos", out=tmp_path / "out") == 1
    assert "broken.jpg is damaged or not a readable image" in capsys.readouterr().err


def test_a_swin_stage_with_as_many_examples_as_rows():
    from timm.models import SwinTransformer

    model = seeded(SwinTransformer, 32, embed_dim=12, depths=(1, 1), num_heads=(2, 2), window_size=4, num_classes=3)
    images = torch.randn(8, 3, 32, 32)
    assert_features(model, [images], "layers.0", model.layers[0](model.patch_embed(images)).mean(dim=(1, 2)))


def test_wav2vec2_is_pooled_over_the_frames_of_real_sound(hf):
    front = {"conv_dim": (8,), "conv_kernel": (4,), "conv_stride": (4,), "num_conv_pos_embedding_groups": 2}
    model = seeded(hf.Wav2Vec2Model, hf.Wav2Vec2Config(**SMALL, **front, num_conv_pos_embeddings=4))
    batch = {"input_values": torch.randn(12, 48), "attention_mask": MASK.repeat_interleave(8, dim=1)}
    alone = [
        model(sound[None, : 8 * length])[0].mean(dim=1)
        for sound, length in zip(batch["input_values"], LENGTHS, strict=True)
    ]
    assert_features(model, [batch], "", torch.cat(alone))


def test_t5s_decoder_has_the_labels_padding_and_its_encoder_the_inputs(hf):
    model, target = t5(hf), MASK.flip(0)
    batch = PADDED | {"labels": TOKENS.flip(0).masked_fill(target == 0, -100)}
    result = model(**batch)
    assert_features(model, [batch], "", masked_mean(result.logits, target))
    for layer in "encoder", Layer("", select="encoder_last_hidden_state"):
        assert_features(model, [batch], layer, masked_mean(result.encoder_last_hidden_state))


def test_layer_names_match_across_a_peft_wrapper(hf):
    base = gpt2(hf)
    adapted = lora(copy.deepcopy(base))
    results = compare_models(base, adapted, [PADDED], layer="h.*", pooling="tokens")
    states = [model(**PADDED, output_hidden_states=True).hidden_states[1][MASK.bool()] for model in (base, adapted)]
    assert list(results) == ["h.0", "h.1"]
    assert_allclose(results["h.0"].scores, plain_pnka(*states), atol=1e-5)
    with pytest.raises(InputError, match="PEFT has put the adapter into it"):
        compare_models(base, lora(base), [PADDED])


def test_a_sentence_transformer_as_a_module(texts):
    from sentence_transformers import SentenceTransformer

    folder, embeddings = texts
    model = SentenceTransformer(str(folder / "sentences"))
    assert_features(model, [model.preprocess(TEXTS)], "", torch.from_numpy(embeddings["sentences"]))
    with pytest.raises(InputError, match="has no linear head to default to"):
        compare_models(model, model, [model.preprocess(TEXTS)])
    with pytest.raises(ValueError, match=r"takes tokens, not text\. Pass its encode method"):
        compare_models(model, model, [TEXTS])


def test_a_cached_model_is_used_offline_as_the_message_on_a_failing_hub_says(hub, monkeypatch):
    from huggingface_hub import constants, hf_hub_download

    hub.files = {"config.json": b"{}"}
    hf_hub_download("owner/model", "config.json")
    hub.faults = dict.fromkeys(["config.json", "modules.json"], 503)
    with pytest.raises(InputError, match="HF_HUB_OFFLINE=1"):
        sources.find("owner/model", "texts")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.warns(PnkaWarning, match="offline cache"):
        assert sources.find("owner/model", "texts").library == "transformers"


def test_a_sparse_encoder_gives_its_own_vectors_and_a_cross_encoder_is_refused(texts, tmp_path, capsys):
    from sentence_transformers import CrossEncoder, SparseEncoder

    folder, embeddings = texts
    sparse = SparseEncoder(str(folder / "bert"))
    sparse.save(str(tmp_path / "sparse"), create_model_card=False)
    CrossEncoder(str(folder / "bert")).save(str(tmp_path / "cross"), create_model_card=False)
    flags = ["--texts", folder / "texts.txt"]
    assert run(folder, tmp_path / "sparse", "bert", *flags, out=tmp_path / "out") == 0
    expected = plain_pnka(sparse.encode(TEXTS).to_dense(), embeddings["bert"])
    assert_allclose(scores_of(tmp_path / "out"), expected, atol=1e-5)
    assert run(folder, tmp_path / "cross", "bert", *flags, out=tmp_path / "out") == 1
    assert "is a CrossEncoder, which gives no single vector" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["DPRContextEncoder", "DPRQuestionEncoder"])
def test_a_model_is_loaded_by_the_class_that_its_config_names(hf, texts, kind, tmp_path):
    folder, embeddings = texts
    model = seeded(getattr(hf, kind), hf.DPRConfig(vocab_size=30, initializer_range=1.0, **SMALL))
    model.save_pretrained(shutil.copytree(folder / "bert", tmp_path / "dpr"))
    assert run(folder, tmp_path / "dpr", "bert", "--texts", folder / "texts.txt", out=tmp_path / "out") == 0
    expected = plain_pnka(model(**PADDED).pooler_output, embeddings["bert"])
    assert_allclose(scores_of(tmp_path / "out"), expected, atol=1e-4)


def test_a_model_with_only_onnx_weights_is_told_so(texts, tmp_path, capsys):
    folder, _ = texts
    model = shutil.copytree(folder / "bert", tmp_path / "model")
    (model / "model.safetensors").rename(model / "model.onnx")
    assert run(folder, "bert", model, "--texts", folder / "texts.txt", out=tmp_path / "out") == 1
    assert "has only ONNX weights" in capsys.readouterr().err


def test_dtype_runs_a_model_that_was_saved_in_bfloat16_in_float32(hf, texts, tmp_path):
    folder, embeddings = texts
    model = hf.AutoModel.from_pretrained(folder / "gpt2", dtype=torch.bfloat16)
    model.save_pretrained(shutil.copytree(folder / "gpt2", tmp_path / "half"))
    flags = ["--texts", folder / "texts.txt"]
    assert run(folder, tmp_path / "half", "sentences", *flags, out=tmp_path / "out") == 0
    assert compared_in(tmp_path / "out")["dtype of A"] == "bfloat16"
    assert run(folder, tmp_path / "half", "sentences", *flags, "--dtype", "float32", out=tmp_path / "out") == 0
    expected = plain_pnka(masked_mean(model.float()(**PADDED)[0]), embeddings["sentences"])
    assert_allclose(scores_of(tmp_path / "out"), expected, atol=1e-5)


def test_a_card_without_kernels_is_named_before_any_model_is_loaded(texts, tmp_path, monkeypatch, capsys):
    folder, _ = texts
    monkeypatch.setattr("pnka.compare.hub.running.usable_gpus", list)
    monkeypatch.setattr("pnka.compare.hub.running.gpu_problem", lambda: "GPU 0 has compute capability 6.1.")
    assert run(folder, "bert", "gpt2", "--texts", folder / "texts.txt", "--device", "cuda", out=tmp_path) == 1
    assert "compute capability 6.1. Or pass --device cpu." in capsys.readouterr().err


def test_texts_get_their_length_in_tokens_and_several_models_can_be_held_against_one(texts, tmp_path):
    folder, _ = texts
    flags = [folder / "t5", "--texts", folder / "texts.txt", "--against", "t5"]
    assert run(folder, "sentences", "gpt2", *flags, out=tmp_path) == 0
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert (scores.tokens.tolist(), scores.truncated.tolist()) == (LENGTHS.tolist(), (LENGTHS > 4).tolist())
    assert json.loads((tmp_path / "summary.json").read_text())["against"] == str(folder / "t5")


def embed(model, texts, out, *flags):
    return main(["embed", str(model), "--texts", str(texts), "--out", str(out), *flags])


@pytest.mark.parametrize("flags", [[], ["--layer", "h.0", "--pooling", "last"], ["--pooling", "tokens"]], ids=str)
def test_stored_vectors_give_the_scores_of_the_models(texts, flags, tmp_path):
    folder, _ = texts
    files = [str(tmp_path / f"{name}.npz") for name in ("gpt2", "lora")]
    for name, file in zip(("gpt2", "lora"), files, strict=True):
        assert embed(folder / name, folder / "texts.txt", file, *flags) == 0
    assert main(["compare", *files, "--out", str(tmp_path / "stored")]) == 0
    assert run(folder, "gpt2", "lora", "--texts", folder / "texts.txt", *flags, out=tmp_path / "direct") == 0
    stored, direct = (pd.read_csv(tmp_path / name / "scores.csv") for name in ("stored", "direct"))
    columns = ["id", "pnka", "unbiased", "text"]
    pd.testing.assert_frame_equal(stored[columns], direct[columns], atol=1e-6)
    assert compared_in(tmp_path / "stored")["model of B"] == str(folder / "lora")


def test_embed_replaces_only_its_own_file_and_vectors_of_other_texts_are_refused(texts, tmp_path, capsys):
    folder, _ = texts
    old, new = tmp_path / "old.npz", tmp_path / "new.npz"
    old.write_text("mine")
    assert embed(folder / "bert", folder / "texts.txt", old) == 1
    assert old.read_text() == "mine"
    old.unlink()
    assert embed(folder / "bert", folder / "texts.txt", old) == embed(folder / "bert", folder / "texts.txt", old) == 0
    (tmp_path / "edited.txt").write_text("\n".join(["w1 w1", *TEXTS[1:]]))
    assert embed(folder / "bert", tmp_path / "edited.txt", new) == 0
    assert main(["compare", str(old), str(new), "--out", str(tmp_path / "out")]) == 1
    assert "column 'text' differs" in capsys.readouterr().err

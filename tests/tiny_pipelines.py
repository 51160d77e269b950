"""Folders for transformers.js, whose ONNX graphs give constants of the right shape."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "a", "."]
TOKENIZER = {
    "added_tokens": [
        {"id": index, "content": word, "special": True} for index, word in enumerate(WORDS[:5])
    ],
    "normalizer": {"type": "Lowercase"},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
    "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
    "model": {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "vocab": {word: index for index, word in enumerate(WORDS)},
    },
}
SPECIAL = {f"{kind}_token": f"[{kind.upper()}]" for kind in ("pad", "unk", "cls", "sep", "mask")}
TEXT = {
    "tokenizer.json": TOKENIZER,
    "tokenizer_config.json": {
        "tokenizer_class": "BertTokenizer",
        "model_max_length": 512,
        **SPECIAL,
    },
}
SIZE = {"do_resize": True, "size": {"width": 32, "height": 32}, "do_rescale": True}
AUDIO = {
    "preprocessor_config.json": {
        "feature_extractor_type": "Wav2Vec2FeatureExtractor",
        "sampling_rate": 16000,
    }
}
LABELS = {
    "id2label": {"0": "entailment", "1": "contradiction"},
    "label2id": {"entailment": 0, "contradiction": 1},
}
GENERATES = {"decoder_start_token_id": 0, "eos_token_id": 3, "pad_token_id": 0}
SEQUENCES = GENERATES | {
    "is_encoder_decoder": True,
    "num_decoder_layers": 0,
    "num_layers": 0,
    "num_heads": 1,
    "d_kv": 1,
}


def images(kind):
    return {"preprocessor_config.json": {"image_processor_type": f"{kind}ImageProcessor", **SIZE}}


def graph(source, **outputs):
    """A size of "batch" or "tokens" is that of the input `source`."""
    kind, rank = (
        (TensorProto.INT64, 2)
        if source == "input_ids"
        else (TensorProto.FLOAT, 4 if source == "pixel_values" else 2)
    )
    constants = {"zero": np.array([0]), "one": np.array([1]), "two": np.array([2])}
    nodes = [
        helper.make_node("Shape", [source], ["shape"]),
        helper.make_node("Slice", ["shape", "zero", "one"], ["batch"]),
        helper.make_node("Slice", ["shape", "one", "two"], ["tokens"]),
    ]
    for name, sizes in outputs.items():
        constants |= {str(size): np.array([size]) for size in sizes if isinstance(size, int)}
        last = sizes[-1] if isinstance(sizes[-1], int) else 1
        constants[f"{name} row"] = np.arange(1, last + 1, dtype=np.float32) / last
        nodes.append(
            helper.make_node("Concat", [str(size) for size in sizes], [f"{name} shape"], axis=0)
        )
        nodes.append(helper.make_node("Expand", [f"{name} row", f"{name} shape"], [name]))
    whole = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(source, kind, [f"d{axis}" for axis in range(rank)])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    return helper.make_model(whole, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])


def text(model_type, config=None, **outputs):
    return (
        {"model_type": model_type, **LABELS, **(config or {})},
        TEXT,
        {"model": graph("input_ids", **outputs)},
    )


def image(model_type, processor, **outputs):
    return (
        {"model_type": model_type, **LABELS},
        images(processor),
        {"model": graph("pixel_values", **outputs)},
    )


def audio(**outputs):
    return (
        {"model_type": "wav2vec2", **LABELS},
        AUDIO | TEXT,
        {"model": graph("input_values", **outputs)},
    )


def with_text(parts):
    return parts[0], parts[1] | TEXT, parts[2]


NEXT_TOKEN = ["batch", "tokens", len(WORDS)]
DECODER = {"decoder_model_merged": graph("input_ids", logits=NEXT_TOKEN)}
TRANSLATOR = (
    {"model_type": "t5", **SEQUENCES},
    TEXT,
    DECODER | {"encoder_model": graph("input_ids", last_hidden_state=["batch", "tokens", 4])},
)
LAYERLESS = {"model_type": "gpt2", "n_layer": 0, "n_head": 1, "n_embd": 4}
READER = (
    {
        "model_type": "vision-encoder-decoder",
        "is_encoder_decoder": True,
        **GENERATES,
        "decoder": LAYERLESS | {"max_position_embeddings": 64},
        "encoder": {"model_type": "vit"},
    },
    images("ViT") | TEXT,
    DECODER | {"encoder_model": graph("pixel_values", last_hidden_state=["batch", 2, 4])},
)
BOXES = {"logits": ["batch", 2, 3], "pred_boxes": ["batch", 2, 4]}
MASK = ["batch", 1, 32, 32]

PIPELINES = {
    "text-classification": text("bert", logits=["batch", 2]),
    "token-classification": text("bert", logits=["batch", "tokens", 2]),
    "zero-shot-classification": text("bert", logits=["batch", 2]),
    "fill-mask": text("bert", logits=NEXT_TOKEN),
    "question-answering": text(
        "bert", start_logits=["batch", "tokens"], end_logits=["batch", "tokens"]
    ),
    "text-generation": text("gpt2", LAYERLESS | GENERATES, logits=NEXT_TOKEN),
    "text2text-generation": TRANSLATOR,
    "summarization": TRANSLATOR,
    "translation": TRANSLATOR,
    "text-to-audio": text("vits", {"sampling_rate": 16000}, waveform=["batch", 160]),
    "audio-classification": audio(logits=["batch", 2]),
    "zero-shot-audio-classification": (
        {"model_type": "clap"},
        AUDIO | TEXT,
        {"model": graph("input_values", logits_per_audio=["batch", 3])},
    ),
    "automatic-speech-recognition": audio(logits=["batch", 4, len(WORDS)]),
    "image-feature-extraction": image("vit", "ViT", last_hidden_state=["batch", 2, 4]),
    "image-classification": image("vit", "ViT", logits=["batch", 2]),
    "image-segmentation": image("segformer", "Segformer", logits=["batch", 2, 8, 8]),
    "background-removal": image("modnet", "ViT", output=MASK),
    "object-detection": image("yolos", "Yolos", **BOXES),
    "depth-estimation": image("dpt", "DPT", predicted_depth=["batch", 32, 32]),
    "image-to-image": image("swin2sr", "ViT", reconstruction=["batch", 3, 32, 32]),
    "image-to-text": READER,
    "zero-shot-image-classification": with_text(
        image("clip", "CLIP", logits_per_image=["batch", 3])
    ),
    "zero-shot-object-detection": with_text(image("owlvit", "OwlViT", **BOXES)),
    "document-question-answering": READER,
}


def write(folder, task):
    config, files, graphs = PIPELINES[task]
    (folder / "onnx").mkdir(parents=True)
    for name, value in (files | {"config.json": config}).items():
        (folder / name).write_text(json.dumps(value))
    for name, model in graphs.items():
        onnx.save(model, folder / f"onnx/{name}.onnx")
    return folder

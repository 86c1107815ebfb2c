"""SmolVLM's architecture, tokenizer and chat template, with a few random weights.

It is for tests that compare replies with each other, which nonsense serves as well as sense does.
"""

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def save_miniature(folder):
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM)
    processor.image_processor.size = {"longest_edge": 512}
    config = transformers.AutoConfig.from_pretrained(SMOLVLM)
    for part in (config.text_config, config.vision_config):
        # Large weights make a reply turn on every token of the input, padding included.
        part.update({"hidden_size": 32, "intermediate_size": 64, "initializer_range": 0.3})
        part.update({"num_hidden_layers": 2, "num_attention_heads": 2})
    config.text_config.update({"num_key_value_heads": 1, "head_dim": 16})
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype="float32")
    model.generation_config = transformers.GenerationConfig.from_pretrained(SMOLVLM)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder

"""Did an edit of word vectors change only the words that it was meant for?

It takes the gender direction out of the occupations among BERT's word vectors. Needs `pip install ".[hub]"`.
"""

import numpy as np
from transformers import AutoModel, AutoTokenizer

from pnka import compare_features

NAME = "google-bert/bert-base-uncased"
GENDERED = "he she man woman father mother king queen boy girl brother sister son daughter husband wife uncle aunt"
OCCUPATIONS = """nurse engineer secretary surgeon librarian pilot dancer carpenter receptionist mechanic teacher banker
    housekeeper architect nanny soldier therapist programmer designer captain maid physicist singer farmer"""
ANIMALS = "cat dog horse cow sheep goat pig mouse rabbit fox wolf bear lion tiger whale eagle snake frog duck deer"

vocabulary = AutoTokenizer.from_pretrained(NAME).get_vocab()
table = AutoModel.from_pretrained(NAME).get_input_embeddings().weight.detach().numpy()
groups = {"gendered": GENDERED, "occupations": OCCUPATIONS, "animals": ANIMALS}
kinds = {word: "control" for word, row in vocabulary.items() if word.isalpha() and 2000 <= row < 5000}
kinds |= {word: kind for kind, words in groups.items() for word in words.split()}
before = table[[vocabulary[word] for word in kinds]]

pairs = table[[vocabulary[word] for word in GENDERED.split()]]
direction = (pairs[::2] - pairs[1::2]).mean(axis=0)
direction /= np.linalg.norm(direction)
is_edited = np.array([kind == "occupations" for kind in kinds.values()])
after = before - np.outer(is_edited * (before @ direction), direction)

result = compare_features(
    before,
    after,
    ids=list(kinds),
    metadata={"kind": list(kinds.values())},
    reference="kind=control",
    names=("BERT's words", "without gender in occupations"),
)
print(result)
result.save("outputs/edited_words")

"""Neural networks in Keras, which loads only when one is trained or used."""

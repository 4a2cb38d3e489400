"""The CNN + LSTM networks of the Mexican conflict study, on windows of past periods."""

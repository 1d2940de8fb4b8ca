"""What a saved model says of new questions (`predictions`) and of new objects (`placing`)."""

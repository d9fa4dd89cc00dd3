from optmlm.embedding import PredictorBlock

SmoothBlock = PredictorBlock

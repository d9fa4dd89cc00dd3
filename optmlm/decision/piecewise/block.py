from optmlm.embedding import PredictorBlock

SurrogateBlock = PredictorBlock

from ghirbal.models.triton_server import ServedModel


class TritonPythonModel(ServedModel):
    pass

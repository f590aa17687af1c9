"""The labelling routes."""

from fastapi import APIRouter

router = APIRouter()

"""The training routes."""

from fastapi import APIRouter

router = APIRouter()

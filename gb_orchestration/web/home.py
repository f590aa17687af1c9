"""The home routes."""

from fastapi import APIRouter

router = APIRouter()

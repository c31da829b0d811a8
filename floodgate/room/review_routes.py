"""The addresses at which episodes and runs are watched, reviewed and uploaded."""

from __future__ import annotations

from floodgate.room import review, upload, watch
from floodgate.room.serving import Room


def add_review_routes(room: Room) -> None:
    room.add("/watch", watch.watch)
    room.add("/review", review.boards)
    room.add("/run", review.episodes)
    room.add("/episode", review.episode)
    room.add("/upload", upload.upload)
